#include "protocol/http/accept_encoding.h"

#include <algorithm>

namespace proxyd::http {
namespace {

constexpr std::array<std::string_view, 4> kNames{"identity", "gzip", "br", "zstd"};
constexpr int kFullWeight = 1000;
constexpr int kUnnamed = -1;

// A malformed weight counts as q=0.
int parse_weight(std::string_view parameter) {
  if (parameter.empty()) return kFullWeight;
  if (!equals_ignoring_case(trim(take_until(parameter, '=')), "q")) return 0;
  parameter = trim(parameter);
  const std::string_view whole = take_until(parameter, '.');
  if ((whole != "0" && whole != "1") || !std::ranges::all_of(parameter, is_digit)) return 0;
  int weight = whole == "1" ? 1 : 0;
  for (size_t i = 0; i < 3; ++i) weight = weight * 10 + (i < parameter.size() ? parameter[i] - '0' : 0);
  return std::min(weight, kFullWeight);
}

}  // namespace

std::string_view name_of(Coding coding) { return kNames[static_cast<size_t>(coding)]; }

AcceptEncoding::AcceptEncoding(const Fields& fields) {
  weights_.fill(kUnnamed);
  int wildcard_weight = 0;
  for (std::string_view list = fields.joined("accept-encoding"); !list.empty();) {
    std::string_view member = take_member(list);
    std::string_view name = trim(take_until(member, ';'));
    if (equals_ignoring_case(name, "x-gzip")) name = "gzip";
    if (name == "*") wildcard_weight = parse_weight(trim(member));
    for (size_t i = 0; i < kNames.size(); ++i) {
      if (equals_ignoring_case(name, kNames[i])) weights_[i] = parse_weight(trim(member));
    }
  }
  std::ranges::replace(weights_, kUnnamed, wildcard_weight);
}

int AcceptEncoding::weight(Coding coding) const {
  const int weight = weights_[static_cast<size_t>(coding)];
  return weight >= weights_[static_cast<size_t>(Coding::identity)] ? weight : 0;
}

void vary_by_coding(Fields& fields) {
  const std::string_view vary = fields.joined("vary");
  if (list_has(vary, "accept-encoding") || list_has(vary, "*")) return;
  fields.remove("Vary");
  fields.add("Vary", vary.empty() ? "Accept-Encoding" : fields.arena().join({vary, ", Accept-Encoding"}));
}

}  // namespace proxyd::http
