#include "core/base/extensions.h"

#include <gtest/gtest.h>

#include <string>

namespace proxyd {
namespace {

TEST(Extensions, HoldOneObjectOfEachType) {
  Extensions extensions;
  EXPECT_EQ(extensions.find<int>(), nullptr);
  EXPECT_EQ(extensions.get<int>(), 0);
  extensions.edit<int>() = 7;
  extensions.edit<std::string>() = "text";
  EXPECT_EQ(extensions.get<int>(), 7);
  EXPECT_EQ(extensions.get<std::string>(), "text");
}

TEST(Extensions, ACopySharesAnObjectUntilItIsEdited) {
  Extensions defaults;
  defaults.edit<std::string>() = "one";
  Extensions copy = defaults;
  EXPECT_EQ(copy.find<std::string>(), defaults.find<std::string>());
  copy.edit<std::string>() += " two";
  EXPECT_EQ(copy.get<std::string>(), "one two");
  EXPECT_EQ(defaults.get<std::string>(), "one");
}

TEST(Extensions, ABorrowedObjectIsNeitherCopiedNorFreed) {
  std::string text = "mine";
  {
    Extensions extensions;
    extensions.borrow(text);
    EXPECT_EQ(extensions.find<std::string>(), &text);
  }
  EXPECT_EQ(text, "mine");
}

}  // namespace
}  // namespace proxyd
