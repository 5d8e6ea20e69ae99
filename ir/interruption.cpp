#include "ir/interruption.h"

#include <utility>

namespace abreast {
namespace {

constinit const std::atomic<bool> never = false;
constinit thread_local const std::atomic<bool>* watched = &never;

}  // namespace

Interruptible::Interruptible(const std::atomic<bool>& stop) : outer_(std::exchange(watched, &stop)) {}
Interruptible::~Interruptible() { watched = outer_; }

const std::atomic<bool>& ir::stop_flag() { return *watched; }
bool ir::is_interruptible() { return watched != &never; }

}  // namespace abreast
