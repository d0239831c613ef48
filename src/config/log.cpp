#include "config/log.h"

namespace proxyd::config {

std::string_view LogTarget::name() const {
  switch (kind) {
    case Kind::off: return "off";
    case Kind::standard_output: return "stdout";
    case Kind::standard_error: return "stderr";
    case Kind::file: break;
  }
  return path;
}

}  // namespace proxyd::config
