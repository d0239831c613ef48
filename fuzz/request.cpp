// Any split of a client's bytes gives the same requests, and what is written for a backend reads back as
// exactly one, equal, request.
#include <tuple>

#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using http1::InstructionSet;

auto scan_with(InstructionSet set, std::string_view bytes) {
  http1::SectionScanner scanner;
  const auto outcome = scanner.scan(bytes, kMaxHeader, http1::LineEnds::uniform, set);
  return std::tuple(outcome, scanner.size(), scanner.lines());
}

}  // namespace

void check_input(std::string_view bytes) {
  Feed at_once(bytes, kAllAtOnce);
  const std::vector<Request> requests = read_requests(at_once);
  for (const size_t piece : piece_sizes(bytes)) {
    Feed feed(bytes, piece);
    PROXYD_CHECK(read_requests(feed) == requests);
  }
  for (const Request& request : requests) {
    PROXYD_CHECK(!has_control(request.target) && !has_control(request.authority));
    if (request.body.whole) check_sent_to_backend(request);
  }
  for (const InstructionSet set : {InstructionSet::sse2, InstructionSet::avx2}) {
    if (set <= http1::best_instruction_set())
      PROXYD_CHECK(scan_with(set, bytes) == scan_with(InstructionSet::scalar, bytes));
  }
}

}  // namespace proxyd::fuzz
