#include "services/telemetry/exposition.h"

#include "core/base/text.h"

namespace proxyd::telemetry {
namespace {

constexpr std::string_view kPrefix = "proxyd_";
constexpr uint64_t kMillion = 1'000'000;

std::string in_seconds(uint64_t microseconds) {
  std::string text =
      concat(microseconds / kMillion, '.', Digits(kMillion + microseconds % kMillion).view().substr(1));
  while (text.back() == '0') text.pop_back();
  if (text.back() == '.') text.pop_back();
  return text;
}

// Prometheus rejects a whole page that is not valid UTF-8, so bytes outside printable ASCII are
// percent-encoded.
void append_label_value(std::string& text, std::string_view value) {
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte > '~') {
      text.append(byte < 16 ? "%0" : "%").append(Digits(byte, 16).view());
      continue;
    }
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
}

}  // namespace

Exposition& Exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  text_ += concat("# HELP ", kPrefix, name, ' ', help, "\n# TYPE ", kPrefix, name, ' ', type, '\n');
  return *this;
}

Exposition& Exposition::add(uint64_t value, Labels labels) {
  sample({}, labels, Digits(value).view());
  return *this;
}

Exposition& Exposition::add_seconds(uint64_t microseconds, Labels labels) {
  sample({}, labels, in_seconds(microseconds));
  return *this;
}

void Exposition::histogram(std::string_view name, std::string_view help, const Histogram& histogram,
                           size_t bounds) {
  begin(name, "histogram", help);
  uint64_t so_far = 0;
  for (size_t bucket = 0; bucket < bounds; ++bucket) {
    so_far += histogram.buckets[bucket].value();
    const std::string bound = in_seconds(Histogram::kBounds[bucket] / std::chrono::microseconds(1));
    sample("_bucket", {{"le", bound}}, Digits(so_far).view());
  }
  const Digits count(histogram.count());
  sample("_bucket", {{"le", "+Inf"}}, count.view());
  sample("_sum", {}, in_seconds(histogram.sum_us.value()));
  sample("_count", {}, count.view());
}

void Exposition::sample(std::string_view suffix, Labels labels, std::string_view value) {
  text_.append(kPrefix).append(name_).append(suffix);
  char separator = '{';
  for (const Label& label : labels) {
    text_.append(1, std::exchange(separator, ',')).append(label.name).append("=\"");
    append_label_value(text_, label.value);
    text_ += '"';
  }
  text_.append(labels.size() > 0 ? "} " : " ").append(value).append("\n");
}

}  // namespace proxyd::telemetry
