#include "worker/preparation.h"

#include "config/load.h"

namespace proxyd::worker {
namespace {

Result<Preparation::Product> build(std::string_view wire) {
  auto config = config::from_wire(wire);
  if (!config) return config.error();
  Preparation::Product product{
      .listeners = config->listeners, .log = config->log, .recycle = config->recycle};
  auto snapshot = proxy::prepare_snapshot(std::move(*config));
  if (!snapshot) return snapshot.error();
  product.snapshot = std::move(*snapshot);
  return product;
}

}  // namespace

Preparation::~Preparation() {
  if (!product_.snapshot) return;
  io::Task freeing = pool_.submit([snapshot = std::move(product_.snapshot)]() mutable { snapshot.reset(); },
                                  [](const std::exception_ptr& /*thrown*/) {});
  if (freeing) freeing.detach();
}

void Preparation::start(const std::function<void(const Result<>&)>& done) {
  // Shared with the task, which may outlive this.
  const auto built = std::make_shared<Result<Product>>(Error{"it ran out of memory"});
  task_ = pool_.submit([built, wire = std::move(order_.wire)] { *built = build(*wire); },
                       [this, built, done](const std::exception_ptr& /*thrown*/) {
                         if (!*built) return done(built->error());
                         product_ = std::move(**built);
                         done({});
                       });
  if (!task_) done(Error{"it cannot start a thread"});
}

Preparation::Product Preparation::take_product() {
  PROXYD_CHECK(product_.snapshot);
  return std::move(product_);
}

}  // namespace proxyd::worker
