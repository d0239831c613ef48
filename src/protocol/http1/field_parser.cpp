#include "protocol/http1/field_parser.h"

#include <algorithm>

#include "core/base/units.h"
#include "protocol/http1/search.h"

namespace proxyd::http1 {
namespace {

using http::Field;
using http::FieldId;
using Coding = HopFields::Coding;

// Each option costs a pass over the fields.
constexpr size_t kMaxConnectionOptions = 32;

// Parses the fields of one section. See parse_fields().
class FieldParser {
 public:
  FieldParser(Sender sender, http::Fields& fields, HopFields& hop)
      : sender_(sender), fields_(fields), hop_(hop), named_(fields.arena()) {}

  // In scanned text, CR and LF occur only at a line's end. Blocks wider than the baseline would cost more to
  // set up for each line than they would save.
  bool parse(std::string_view lines) {
    for (size_t start = 0; start < lines.size();) {
      const size_t end = find_first<BaselineBlock, NulOrNewline>(lines, start);
      if (end == start) break;
      const size_t letters = find_first<BaselineBlock, NotLetterOrHyphen>(lines, start) - start;
      if (!parse_line({&lines[start], end - start}, letters)) return false;
      start = end + (end < lines.size() && lines[end] == '\r' ? 2 : 1);
    }
    return named_.empty() || remove_named();
  }

 private:
  bool remove_named() {
    if (named_.size() > kMaxConnectionOptions) return false;
    for (const Field& named : named_) {
      fields_.remove_if([&](const Field& field) { return equals_ignoring_case(field.name, named.name); });
    }
    return true;
  }

  // The first `letters` bytes are known to belong to the name.
  bool parse_line(std::string_view line, size_t letters) {
    std::string_view name(line.data(), letters);
    line.remove_prefix(letters);
    if (!line.starts_with(':')) [[unlikely]] {
      name = {name.data(), letters + http::kTokenChars.span(line)};
      line.remove_prefix(name.size() - letters);
      if (sender_ == Sender::backend && !line.starts_with(':')) {
        hop_.irregular = true;
        line = trim(line);
      }
      if (!line.starts_with(':')) return false;
    }
    if (name.empty()) return false;
    line.remove_prefix(line.starts_with(": ") ? 2 : 1);
    const Field field{name, trim(line), http::identify(name)};
    if (!http::is_connection_field(field.id) || field.id == FieldId::upgrade) {
      fields_.add(field);
      return true;
    }
    note(field.id, field.value);
    // Some parsers skip control characters as if they were space, and would find another framing.
    return (field.id != FieldId::connection && field.id != FieldId::transfer_encoding) ||
           !has_control(field.value);
  }

  void note(FieldId id, std::string_view value) {
    switch (id) {
      case FieldId::connection: return note_options(value);
      case FieldId::content_length: return note_lengths(value);
      case FieldId::transfer_encoding: return note_codings(value);
      case FieldId::te: hop_.trailers |= has_member(value, "trailers"); return;
      case FieldId::expect:
        hop_.expectation = std::max(hop_.expectation, http::parse_expectation(value));
        return;
      case FieldId::host:
        hop_.host = value;
        ++hop_.hosts;
        return;
      default: return;
    }
  }

  void note_options(std::string_view list) {
    if (list == "keep-alive") {
      hop_.keep_alive = true;
      return;
    }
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

  // Some servers repeat the length, which is harmless if the values agree.
  void note_lengths(std::string_view list) {
    hop_.bad_length |= list.ends_with(',');
    do {
      note_length(trim(take_until(list, ',')));
    } while (!list.empty());
  }

  void note_length(std::string_view value) {
    const std::optional<uint64_t> length = parse_decimal(value);
    const bool conflicts =
        hop_.content_length && (sender_ == Sender::client || hop_.content_length != length);
    hop_.bad_length |= !length || *length >= ByteSize::unlimited().bytes || conflicts;
    hop_.irregular |= hop_.content_length.has_value();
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
  http::Fields named_;  // fields named by Connection, to be removed
  bool after_chunked_ = false;
};

}  // namespace

bool has_member(std::string_view list, std::string_view wanted) {
  for (std::string_view member; !(member = http::take_member(list)).empty();) {
    if (equals_ignoring_case(member, wanted)) return true;
  }
  return false;
}

bool parse_fields(std::string_view lines, Sender sender, http::Fields& fields, HopFields& hop) {
  return FieldParser(sender, fields, hop).parse(lines);
}

}  // namespace proxyd::http1
