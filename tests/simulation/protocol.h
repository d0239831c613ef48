#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::sim {

// What a backend's servers speak.
enum class Protocol : uint8_t { http1, fastcgi, uwsgi, http2 };

inline constexpr std::array kProtocols{Protocol::http1, Protocol::fastcgi, Protocol::uwsgi, Protocol::http2};

// The value of `protocol` in a config.
constexpr std::string_view name_of(Protocol protocol) {
  constexpr std::array<std::string_view, kProtocols.size()> kNames{"http1", "fastcgi", "uwsgi", "http2"};
  return kNames[static_cast<size_t>(protocol)];
}

constexpr bool needs_body_length(Protocol protocol) {
  return protocol == Protocol::fastcgi || protocol == Protocol::uwsgi;
}

constexpr bool carries_upgrades(Protocol protocol) {
  return protocol == Protocol::http1 || protocol == Protocol::uwsgi;
}

}  // namespace proxyd::sim
