#pragma once

#include <gtest/gtest.h>

#include <string_view>

namespace proxyd::test {

// For EXPECT_TRUE. A failure shows the whole text.
inline testing::AssertionResult holds(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
}

}  // namespace proxyd::test
