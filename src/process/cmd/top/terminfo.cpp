#include "process/cmd/top/terminfo.h"

// term.h makes macros of words such as `lines` and `tone`, so it is kept to this file.
#include <curses.h>
#include <term.h>
#include <unistd.h>

namespace proxyd::cmd::top {

bool can_place_cursor() {
  int status = 0;
  if (setupterm(nullptr, STDOUT_FILENO, &status) != OK) return false;
  const bool can = cursor_address != nullptr;
  del_curterm(cur_term);
  return can;
}

}  // namespace proxyd::cmd::top
