#include "protocol/http2/response_reader.h"

#include "core/base/units.h"
#include "protocol/http/grpc.h"
#include "protocol/http/response_faults.h"

namespace proxyd::http2 {
namespace {

constexpr uint32_t kMostResponseFields = 1024;
// What a field's line has in HTTP/1.1 beside its name and value, so that `max_header` means the same.
constexpr size_t kLineOverhead = 4;
constexpr size_t kUsualResponseFields = 6;

}  // namespace

const http::Fault* ResponseReader::add(std::string_view name, std::string_view value) {
  size_ += name.size() + value.size() + kLineOverhead;
  if (size_ > max_header_) return &http::kLargeResponseHead;
  if (name == ":status") {
    reading_ = &arena_.make<Head>(arena_);
    reading_->head.status = static_cast<uint16_t>(parse_decimal(value).value_or(0));
    reading_->head.fields.reserve(kUsualResponseFields);
    return reading_->head.status < 100 ? &http::kMalformedResponseHead : nullptr;
  }
  if (++field_count_ > kMostResponseFields) return &http::kManyResponseFields;
  if (reading_ == nullptr && !has_final_head_) return &http::kMalformedResponseHead;
  const http::FieldId id = http::identify(name);
  // Some clients merge trailers into the head, so keep only fields that proxyd does not interpret.
  if (has_final_head_ ? id == http::FieldId::other : !http::is_connection_field(id)) {
    (has_final_head_ ? trailers_ : reading_->head.fields)
        .add({arena_.copy(name), arena_.copy(trim(value)), id});
  } else if (id == http::FieldId::content_length && !has_final_head_) {
    const std::optional<uint64_t> length = parse_decimal(value);
    if (length.value_or(UINT64_MAX) >= ByteSize::unlimited().bytes) return &http::kBadResponseLength;
    reading_->head.framing.content_length = length;
  }
  return nullptr;
}

void ResponseReader::end_section(bool ends_stream) {
  if (reading_ == nullptr) return;
  http::ResponseHead& head = reading_->head;
  *link_ = std::exchange(reading_, nullptr);
  link_ = &(*link_)->next;
  head.reason = http::reason_phrase(head.status);
  std::optional<uint64_t>& length = head.framing.content_length;
  if (head.is_interim() || head.status == 204) length.reset();
  if (head.is_interim()) return;
  has_final_head_ = true;
  size_ = field_count_ = 0;
  if (to_head_ || !http::status_allows_body(head.status)) return;
  // gRPC's trailers matter even after an empty body.
  if (!ends_stream && grpc::has_grpc_type(head.fields)) length.reset();
  if (ends_stream) length = 0;
  head.framing.has_body = length != uint64_t{0};
}

http::ResponseHead* ResponseReader::take_head() {
  if (first_ == nullptr) return nullptr;
  Head* const taken = std::exchange(first_, first_->next);
  if (first_ == nullptr) link_ = &first_;
  return &taken->head;
}

}  // namespace proxyd::http2
