#include "handlers/jobs/content.h"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "core/base/check.h"
#include "core/base/encoding.h"
#include "core/base/owned.h"
#include "handlers/jobs/record.h"
#include "protocol/cgi/variables.h"
#include "protocol/http/target.h"

namespace proxyd::jobs {
namespace {

using http::FieldId;

// A variable for FastCGI or uwsgi is stored as a field whose name has this in front. No client can send such
// a name.
constexpr char kVariableMark = ':';

std::string pack_fields(RecordWriter& record, const http::Fields& fields) {
  for (const http::Field& field : fields) {
    if (!http::is_connection_field(field.id)) record.text(field.name).text(field.value);
  }
  return record.finish();
}

bool is_token(std::string_view text) { return !text.empty() && http::kTokenChars.contains_all(text); }

// `variables` is null for a response.
bool unpack_fields(RecordReader& record, http::Fields& fields, http::Fields* variables) {
  while (record.is_valid() && !record.is_at_end()) {
    const std::string_view name = record.text();
    if (variables != nullptr && name.starts_with(kVariableMark)) {
      record.expect(cgi::is_variable_name(name.substr(1)) && name.substr(1) != "CONTENT_LENGTH");
      variables->add(http::Field{name.substr(1), record.text()});
      continue;
    }
    const http::Field field{name, record.text(), http::identify(name)};
    record.expect(is_token(name) && http::is_field_text(field.value) && !http::is_connection_field(field.id));
    fields.add(field);
  }
  return record.is_valid();
}

}  // namespace

std::string pack(const http::RequestHead& head) {
  RecordWriter record;
  record.text(head.method).text(head.target).text(head.authority);
  for (const http::Field& variable : head.cgi_variables != nullptr ? *head.cgi_variables : http::no_fields())
    record.text(concat(kVariableMark, variable.name)).text(variable.value);
  return pack_fields(record, head.fields);
}

std::string pack(const http::ResponseHead& head) {
  RecordWriter record;
  return pack_fields(record.number(head.status).text(head.reason), head.fields);
}

bool unpack(std::string_view packed, http::RequestHead& head) {
  RecordReader record(packed);
  head.method = record.text();
  head.target = record.text();
  head.authority = record.text();
  record.expect(is_token(head.method) && head.method != "CONNECT" &&
                http::is_valid_target(head.target, head.method) &&
                (head.authority.empty() || http::is_valid_authority(head.authority)));
  auto& variables = head.fields.arena().make<http::Fields>(head.fields.arena());
  if (!unpack_fields(record, head.fields, &variables)) return false;
  head.cgi_variables = variables.empty() ? nullptr : &variables;
  return true;
}

bool unpack(std::string_view packed, http::ResponseHead& head) {
  RecordReader record(packed);
  const uint64_t status = record.number();
  head.status = static_cast<uint16_t>(status);
  head.reason = record.text();
  record.expect(status >= 200 && status <= 999 && http::is_field_text(head.reason));
  return unpack_fields(record, head.fields, nullptr);
}

std::string digest(std::string_view front, std::string_view rest) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::array<uint8_t, 32> sum{};
  PROXYD_CHECK(context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1 &&
               EVP_DigestUpdate(context.get(), front.data(), front.size()) == 1 &&
               EVP_DigestUpdate(context.get(), rest.data(), rest.size()) == 1 &&
               EVP_DigestFinal_ex(context.get(), sum.data(), nullptr) == 1);
  std::string text(2 * sum.size(), '0');
  write_hex(sum, text.data());
  return text;
}

std::string fingerprint_of(const Content& request, std::string_view sent_target) {
  RecordReader head(request.head);
  const std::string_view method = head.text();
  return digest(RecordWriter().text(method).text(sent_target).finish(), request.body);
}

}  // namespace proxyd::jobs
