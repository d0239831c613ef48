#include "process/cmd/top/terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdlib>

#include "core/base/text.h"
#include "process/cmd/top/terminfo.h"

namespace proxyd::cmd::top {
namespace {

volatile std::sig_atomic_t interrupted = 0;

void catch_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) { interrupted = 1; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaction(number, &action, nullptr);
}

void choose_colours() {
  const char* unwanted = ::secure_getenv("NO_COLOR");
  if ((unwanted != nullptr && *unwanted != '\0') || !has_colors()) return;
  start_color();
  const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
  init_pair(static_cast<short>(Style::chart), COLOR_CYAN, background);
  init_pair(static_cast<short>(Style::warning), COLOR_YELLOW, background);
  init_pair(static_cast<short>(Style::alarm), COLOR_RED, background);
}

int attributes_of(Style style) {
  switch (style) {
    case Style::plain: return A_NORMAL;
    case Style::faint: return A_DIM;
    case Style::strong: return A_BOLD;
    case Style::heading: return A_REVERSE;
    default: return COLOR_PAIRS > 0 ? COLOR_PAIR(static_cast<int>(style)) : 0;
  }
}

// Returns how many bytes of `text` fit in `room` columns, and reduces `room`. Each character is one column
// wide.
size_t fit(std::string_view text, size_t& room) {
  for (size_t size = 0; size < text.size(); ++size) {
    if ((text[size] & 0xc0) == 0x80) continue;
    if (room == 0) return size;
    --room;
  }
  return text.size();
}

bool has_hung_up() {
  pollfd input{.fd = STDIN_FILENO};
  return poll(&input, 1, 0) > 0;
}

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::open() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    return Error{"top needs a terminal; in a script, use status --json or a metrics route"};
  static_cast<void>(
      std::setlocale(LC_CTYPE, ""));  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  catch_interruptions();
  screen* handle = can_place_cursor() ? newterm(nullptr, stdout, stdin) : nullptr;
  if (handle != nullptr) return std::unique_ptr<Terminal>(new Terminal(handle));
  const char* kind = ::secure_getenv("TERM");
  return Error{
      concat("top cannot draw on this kind of terminal: TERM is ", kind != nullptr ? kind : "not set")};
}

Terminal::Terminal(screen* handle)
    : handle_(handle),
      // NOLINTNEXTLINE(concurrency-mt-unsafe): as above
      alphabet_(std::string_view(nl_langinfo(CODESET)) == "UTF-8" ? Alphabet::unicode : Alphabet::ascii) {
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  choose_colours();
}

Terminal::~Terminal() {
  endwin();
  delscreen(handle_);
}

Canvas Terminal::canvas() const {
  return {static_cast<size_t>(getmaxx(stdscr)), static_cast<size_t>(getmaxy(stdscr)), alphabet_};
}

void Terminal::draw(const std::vector<Line>& lines) const {
  const Canvas size = canvas();
  erase();
  for (size_t row = 0; row < std::min(lines.size(), size.rows); ++row) {
    move(static_cast<int>(row), 0);
    size_t room = size.columns;
    for (const Span& span : lines[row]) {
      attrset(attributes_of(span.style));
      const size_t fitting = fit(span.text, room);
      // Part of a number would be misread as another number.
      if (fitting < span.text.size() && &span != lines[row].data()) break;
      if (fitting > 0) addnstr(span.text.c_str(), static_cast<int>(fitting));
    }
  }
  refresh();
}

Terminal::Event Terminal::wait(Duration limit) const {
  timeout(static_cast<int>(limit / std::chrono::milliseconds(1)));
  const int key = getch();
  if (interrupted != 0 || key == 'q' || key == 'Q' || has_hung_up()) return Event::quit;
  if (key == ERR) return Event::none;
  clearok(stdscr, true);
  return Event::redraw;
}

}  // namespace proxyd::cmd::top
