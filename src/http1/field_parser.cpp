#include "http1/field_parser.h"

#include <algorithm>

#include "base/units.h"

namespace proxyd::http1 {
namespace {

using http::Field;
using http::FieldId;
using Coding = HopFields::Coding;

// Each costs a pass over the fields.
constexpr size_t kMaxConnectionOptions = 32;

bool has_member(std::string_view list, std::string_view wanted) {
  for (std::string_view member; !(member = http::take_member(list)).empty();) {
    if (equals_ignoring_case(member, wanted)) return true;
  }
  return false;
}

class FieldParser {
 public:
  FieldParser(Sender sender, http::Fields& fields, HopFields& hop)
      : sender_(sender), fields_(fields), hop_(hop), named_(fields.arena()) {}

  bool parse(std::string_view lines) {
    for (std::string_view line; !(line = take_line(lines)).empty();) {
      if (!parse_line(line)) return false;
    }
    if (named_.size() > kMaxConnectionOptions) return false;
    for (const Field& named : named_) {
      fields_.remove_if([&](const Field& field) { return equals_ignoring_case(field.name, named.name); });
    }
    return true;
  }

 private:
  bool parse_line(std::string_view line) {
    const std::string_view name = line.substr(0, http::kTokenChars.span(line));
    line.remove_prefix(name.size());
    if (sender_ == Sender::backend) line = trim(line);
    if (name.empty() || !line.starts_with(':')) return false;
    const Field field{name, trim(line.substr(1)), http::identify(name)};
    if (http::is_connection_field(field.id)) {
      note(field);
    } else {
      fields_.add(field);
    }
    return true;
  }

  void note(const Field& field) {
    switch (field.id) {
      case FieldId::connection: return note_options(field.value);
      case FieldId::content_length: return note_length(field.value);
      case FieldId::transfer_encoding: return note_codings(field.value);
      case FieldId::te: hop_.trailers |= has_member(field.value, "trailers"); return;
      case FieldId::upgrade: hop_.websocket |= has_member(field.value, "websocket"); return;
      case FieldId::expect:
        (equals_ignoring_case(field.value, "100-continue") ? hop_.expects_continue : hop_.expects_other) |=
            !field.value.empty();
        return;
      case FieldId::host:
        hop_.host = field.value;
        ++hop_.hosts;
        return;
      default: return;
    }
  }

  void note_options(std::string_view list) {
    for (std::string_view option; !(option = http::take_member(list)).empty();) {
      if (equals_ignoring_case(option, "keep-alive")) {
        hop_.keep_alive = true;
      } else if (equals_ignoring_case(option, "close")) {
        hop_.close = true;
      } else if (equals_ignoring_case(option, "upgrade")) {
        hop_.upgrade = true;
      } else if (named_.size() <= kMaxConnectionOptions &&
                 !http::is_forwarding_field(http::identify(option))) {
        named_.add({option});
      }
    }
  }

  // Some servers repeat the length, which is harmless if they agree with themselves.
  void note_length(std::string_view value) {
    const std::optional<uint64_t> length = parse_decimal(value);
    const bool conflicts =
        hop_.content_length && (sender_ == Sender::client || hop_.content_length != length);
    hop_.bad_length |= !length || *length >= ByteSize::unlimited().bytes || conflicts;
    hop_.content_length = length;
  }

  void note_codings(std::string_view list) {
    std::string_view coding = http::take_member(list);
    if (coding.empty()) hop_.coding = Coding::malformed;
    for (; !coding.empty(); coding = http::take_member(list)) {
      if (after_chunked_) hop_.coding = Coding::malformed;
      after_chunked_ = equals_ignoring_case(coding, "chunked");
      hop_.coding = std::max(hop_.coding, after_chunked_ ? Coding::chunked : Coding::unsupported);
    }
  }

  Sender sender_;
  http::Fields& fields_;
  HopFields& hop_;
  http::Fields named_;  // by Connection, to be removed
  bool after_chunked_ = false;
};

}  // namespace

bool parse_fields(std::string_view lines, Sender sender, http::Fields& fields, HopFields& hop) {
  return FieldParser(sender, fields, hop).parse(lines);
}

}  // namespace proxyd::http1
