#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stoker::engine {

// Memory for batches. Fresh pages cost a fault each, so a buffer goes back to the pool when its last user lets go of
// it, on any thread, even after the pool is gone.
class BufferPool {
 public:
  // At most `max_idle` unused buffers are kept.
  explicit BufferPool(std::size_t max_idle);

  // Throws std::bad_alloc.
  std::shared_ptr<std::uint8_t> take(std::size_t bytes);

  std::size_t idle_count() const;

 private:
  struct Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace stoker::engine
