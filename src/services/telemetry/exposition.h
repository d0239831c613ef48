#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "services/telemetry/metrics.h"

namespace proxyd::telemetry {

// Writes Prometheus's text format. Names are given without their prefix, and must outlive the page.
class Exposition {
 public:
  struct Label {
    std::string_view name;
    std::string_view value;
  };
  using Labels = std::initializer_list<Label>;

  // These begin a family, to which the samples that follow belong.
  Exposition& counter(std::string_view name, std::string_view help) { return begin(name, "counter", help); }
  Exposition& gauge(std::string_view name, std::string_view help) { return begin(name, "gauge", help); }
  Exposition& add(uint64_t value, Labels labels = {});
  Exposition& add_seconds(uint64_t microseconds, Labels labels = {});

  // A whole family, with the first `bounds` of the histogram's bounds.
  void histogram(std::string_view name, std::string_view help, const Histogram& histogram,
                 size_t bounds = Histogram::kBounds.size());

  std::string take() { return std::move(text_); }

 private:
  Exposition& begin(std::string_view name, std::string_view type, std::string_view help);
  void sample(std::string_view suffix, Labels labels, std::string_view value);

  std::string text_;
  std::string_view name_;
};

}  // namespace proxyd::telemetry
