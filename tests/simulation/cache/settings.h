#pragma once

#include "config/config.h"
#include "simulation/cache/plan.h"

namespace proxyd::sim::caching {

// The config of all workers.
class Settings {
 public:
  Settings(World& world, Plan plan);

  // Draws the next config. Some of them replace the store.
  void redraw();
  config::Config load() const;

 private:
  void draw_store();

  World& world_;
  Plan plan_;
  std::string_view memory_;
  std::string_view disk_;
  std::string text_;
};

}  // namespace proxyd::sim::caching
