// The input is the state that crosses an upgrade, or bytes to be kept in one. A reference yields nothing from
// outside the file, and what is kept comes back whole.
#include "services/control/handover.h"

#include <nlohmann/json.hpp>

#include "core/os/memory_file.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

using namespace control;

void check_reading(std::string_view bytes) {
  const Result<os::Fd> file = os::memory_file_with(bytes);
  PROXYD_CHECK(file);
  const Result<HandoverReader> reader = HandoverReader::read(*file);
  if (!reader) return;
  PROXYD_CHECK(!has_control(reader->check_version().error().message));
  const std::string_view kept = bytes.substr(bytes.find('\0') + 1);
  for (const Json& reference : json::items(reader->state())) {
    PROXYD_CHECK(contains(kept, reader->bytes(reference)));
    PROXYD_CHECK(!reader->share(reference));  // none was adopted
  }
}

void check_keeping(std::string_view bytes) {
  HandoverWriter writer;
  Json references = Json::array();
  const size_t piece = bytes.size() / 8 + 1;
  for (std::string_view rest = bytes; !rest.empty();)
    references.push_back(writer.keep_bytes(take_piece(rest, piece)));
  const Result<os::Fd> file = writer.finish(std::move(references));
  PROXYD_CHECK(file);
  const Result<HandoverReader> reader = HandoverReader::read(*file);
  PROXYD_CHECK(reader && reader->check_version());
  for (const Json& reference : json::items(reader->state()))
    PROXYD_CHECK(reader->bytes(reference) == take_piece(bytes, piece));
  PROXYD_CHECK(bytes.empty());
}

}  // namespace

void check_input(std::string_view bytes) {
  check_reading(bytes);
  check_keeping(bytes);
}

}  // namespace proxyd::fuzz
