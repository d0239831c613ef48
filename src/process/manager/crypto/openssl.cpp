#include "process/manager/crypto/openssl.h"

#include <openssl/pem.h>

#include "core/base/check.h"
#include "core/base/owned.h"

namespace proxyd::manager {

std::string to_pem_block(const char* label, std::string_view der) {
  const Owned<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  PROXYD_CHECK(output && PEM_write_bio(output.get(), label, "", octets(der), std::ssize(der)) > 0);
  char* text = nullptr;
  const long size = BIO_get_mem_data(output.get(), &text);
  return {text, text + size};
}

}  // namespace proxyd::manager
