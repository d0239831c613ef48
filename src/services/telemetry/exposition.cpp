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

// Leaves the braces open.
void append_labels(std::string& text, Exposition::Labels labels) {
  char separator = '{';
  for (const Exposition::Label& label : labels) {
    text.append(1, std::exchange(separator, ',')).append(label.name).append("=\"");
    append_label_value(text, label.value);
    text += '"';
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
  std::vector<uint64_t> buckets(bounds + 1);
  for (size_t bucket = 0; bucket < histogram.buckets.size(); ++bucket)
    buckets[std::min(bucket, bounds)] += histogram.buckets[bucket].value();
  this->histogram(name, help, std::span(Histogram::kBounds).first(bounds));
  add_buckets(buckets, histogram.sum_us.value());
}

void Exposition::histogram(std::string_view name, std::string_view help, std::span<const Duration> bounds) {
  begin(name, "histogram", help);
  bounds_.clear();
  for (const Duration bound : bounds) bounds_.push_back(in_seconds(bound / std::chrono::microseconds(1)));
  bounds_.emplace_back("+Inf");
}

void Exposition::add_buckets(std::span<const uint64_t> buckets, uint64_t sum_us, Labels labels) {
  std::string start = concat(kPrefix, name_, "_bucket");
  append_labels(start, labels);
  start += labels.size() > 0 ? ",le=\"" : "{le=\"";
  uint64_t so_far = 0;
  for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    so_far += buckets[bucket];
    text_.append(start).append(bounds_[bucket]).append("\"} ").append(Digits(so_far).view()) += '\n';
  }
  sample("_sum", labels, in_seconds(sum_us));
  sample("_count", labels, Digits(so_far).view());
}

void Exposition::sample(std::string_view suffix, Labels labels, std::string_view value) {
  text_.append(kPrefix).append(name_).append(suffix);
  append_labels(text_, labels);
  text_.append(labels.size() > 0 ? "} " : " ").append(value).append("\n");
}

}  // namespace proxyd::telemetry
