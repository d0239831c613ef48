#include "services/control/table.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::control {

std::string tabulate(const std::vector<Row>& rows, size_t text_columns) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += i < text_columns ? concat(row[i], padding, "  ") : concat(padding, row[i], "  ");
    }
    text += concat(config::printable(trim(line)), '\n');
  }
  return text;
}

std::string age_of(const Json& milliseconds) {
  if (milliseconds.is_null()) return "-";
  const uint64_t seconds = json::count(milliseconds) / 1000;
  if (seconds < 60) return concat(seconds, 's');
  if (seconds < 3600) return concat(seconds / 60, 'm', seconds % 60, 's');
  return concat(seconds / 3600, 'h', seconds / 60 % 60, 'm');
}

}  // namespace proxyd::control
