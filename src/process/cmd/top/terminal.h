#pragma once

#include <memory>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "process/cmd/top/view.h"

struct screen;

namespace proxyd::cmd::top {

// Takes over the terminal with ncurses. The destructor restores it.
class Terminal : Pinned {
 public:
  enum class Event : uint8_t { none, redraw, quit };

  static Result<std::unique_ptr<Terminal>> open();
  ~Terminal();

  Canvas canvas() const;
  void draw(const std::vector<Line>& lines) const;
  Event wait(Duration limit) const;

 private:
  explicit Terminal(screen* handle);

  screen* handle_;
  Alphabet alphabet_;
};

}  // namespace proxyd::cmd::top
