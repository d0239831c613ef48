#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "services/telemetry/metrics.h"

namespace proxyd::telemetry {

// Builds a page in the Prometheus text format. Names omit the `proxyd_` prefix, and must outlive this object.
class Exposition {
 public:
  struct Label {
    std::string_view name;
    std::string_view value;
  };
  using Labels = std::initializer_list<Label>;

  // counter() and gauge() start a metric family, and the samples added next belong to it.
  Exposition& counter(std::string_view name, std::string_view help) { return begin(name, "counter", help); }
  Exposition& gauge(std::string_view name, std::string_view help) { return begin(name, "gauge", help); }
  Exposition& add(uint64_t value, Labels labels = {});
  Exposition& add_seconds(uint64_t microseconds, Labels labels = {});

  // Writes a whole histogram family, using only the first `bounds` bucket bounds.
  void histogram(std::string_view name, std::string_view help, const Histogram& histogram,
                 size_t bounds = Histogram::kBounds.size());
  // Starts a family that has a histogram for each set of labels.
  void histogram(std::string_view name, std::string_view help, std::span<const Duration> bounds);
  // `buckets` are not cumulative, and the last is for the values above every bound.
  void add_buckets(std::span<const uint64_t> buckets, uint64_t sum_us, Labels labels = {});

  std::string take() { return std::move(text_); }

 private:
  Exposition& begin(std::string_view name, std::string_view type, std::string_view help);
  void sample(std::string_view suffix, Labels labels, std::string_view value);

  std::string text_;
  std::string_view name_;
  std::vector<std::string> bounds_;  // of the latest histogram, and then +Inf
};

}  // namespace proxyd::telemetry
