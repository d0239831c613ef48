#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/base/pinned.h"
#include "core/base/units.h"
#include "core/os/fd.h"

namespace proxyd::telemetry {

// Writes whole lines to a descriptor that other processes also write to. Lines that cannot be written are
// dropped and counted.
class LineWriter : Pinned {
 public:
  virtual ~LineWriter() = default;
  // Lines already written still go to the old output.
  virtual void set_output(os::Fd output) = 0;
  // `line` must end in a newline.
  virtual void write(std::string_view line) = 0;
  // Returns the number of lines dropped since the last call.
  virtual uint64_t take_dropped() = 0;
};

// Writes in the caller's thread, and drops a line rather than wait for a full pipe.
std::unique_ptr<LineWriter> make_direct_writer();
// Queues a bounded number of bytes for a background thread, which batches lines for `batch_time`. The
// destructor waits a bounded time for the thread to flush.
std::unique_ptr<LineWriter> make_background_writer(Duration batch_time);

}  // namespace proxyd::telemetry
