#pragma once

struct ossl_lib_ctx_st;

namespace proxyd::config {

// For each certificate that it parses, OpenSSL 3.0 compares every decoder with every type of key, which takes
// several times as long as the parsing. This library context is OpenSSL's default provider with only RSA and
// EC keys, and only their DER decoders. What it decodes works in any other context.
//
// The context lasts as long as the process. If the system has turned the default provider off, the result is
// null, which to OpenSSL means the system's own context.
ossl_lib_ctx_st* rsa_and_ec_library();

}  // namespace proxyd::config
