#pragma once

#include "config/types.h"

namespace proxyd::config {

// Ciphers in OpenSSL's names, as a list or with colons between them. A name that OpenSSL does not know is a
// mistake, although OpenSSL itself would skip it.
Type<Ciphers> cipher_list();

}  // namespace proxyd::config
