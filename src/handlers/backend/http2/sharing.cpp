#include "handlers/backend/http2/sharing.h"

#include "handlers/backend/http1/private_connections.h"
#include "protocol/http/grpc.h"
#include "protocol/http/path_variants.h"

namespace proxyd::backend {
namespace {

// nginx states no limit, and by default closes the connection at a field of 8 KiB or a head of 32 KiB. Its
// limit on a field applies before decoding too.
constexpr size_t kLargeField = 7 * kKiB;
constexpr size_t kLargeHead = 16 * kKiB;
constexpr size_t kFieldOverhead = 32;
// No setting states a limit on their number. HAProxy takes 101, and closes the connection at about twice
// that.
constexpr size_t kMostSharedFields = 100;

// Python's h2 takes a control character there for space, which it treats as an error of the connection.
bool has_odd_edge(std::string_view value) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
  return !value.empty() && (is_control(value.front()) || is_control(value.back()));
}

}  // namespace

Sharing sharing_of(const http::RequestHead& request) {
  if (authenticates_connection(request) || passes_trailers(request) || !http::is_ascii(request.target))
    return Sharing::never;
  if (request.fields.size() > kMostSharedFields) return Sharing::never;
  size_t total = request.method.size() + request.authority.size() + request.target.size();
  bool has_large_field = total > kLargeField;
  for (const http::Field& field : request.fields) {
    if (has_odd_edge(trim(field.value)) || grpc::is_bad_binary_field(field)) return Sharing::never;
    const size_t size = field.name.size() + field.value.size();
    has_large_field = has_large_field || size > kLargeField;
    total += size + kFieldOverhead;
  }
  return has_large_field || total > kLargeHead ? Sharing::if_limit_is_known : Sharing::always;
}

// As in HTTP/1.1, a body with a length has no trailers.
bool passes_trailers(const http::RequestHead& request) {
  return request.framing.has_body && !request.framing.content_length && !grpc::has_grpc_type(request.fields);
}

}  // namespace proxyd::backend
