#pragma once

#include <cstdint>
#include <memory>

namespace proxyd::request {
struct Template;
}

namespace proxyd::config {

// Text with variables, in a setting outside the routes. This folder does not know the variables, so it only
// holds the result.
using TemplatePtr = std::shared_ptr<const request::Template>;

// The point in a request's life from which a variable has its value.
enum class Stage : uint8_t { request, authenticated, response };

}  // namespace proxyd::config
