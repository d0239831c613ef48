#pragma once

#include "request/routing/module.h"

namespace proxyd::cgi {

// The `php` action, and `script` and `params` for any route whose backend speaks FastCGI or uwsgi.
extern const routing::Module kModule;

}  // namespace proxyd::cgi
