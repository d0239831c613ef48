#pragma once

namespace proxyd::cmd::top {

// Whether $TERM names a terminal that can position the cursor. Call this before newterm(), which leaks memory
// on an unknown name.
bool can_place_cursor();

}  // namespace proxyd::cmd::top
