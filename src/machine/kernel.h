// A kernel that is ready to launch: its code, that of every function it can reach, and its shared memory's layout.
#pragma once

#include <map>
#include <memory>

#include "machine/program.h"
#include "machine/routine.h"

namespace drywarp::machine {

class Kernel {
 public:
  // Throws an Error that names the kernel if any of the code is malformed or not supported.
  Kernel(const Program& program, const ptx::Function& function);

  const Program& program() const { return program_; }
  const ptx::Function& function() const { return function_; }
  Routine& entry() const { return *entry_; }
  // Null for a function that this kernel cannot call.
  Routine* routine_of(const ptx::Function* function) const;

  uint32_t static_shared_size() const { return static_shared_size_; }
  uint32_t dynamic_shared_start() const { return dynamic_shared_start_; }
  // Whether any of its loops may wait for another block.
  bool polls() const { return polls_; }

 private:
  const Program& program_;
  const ptx::Function& function_;
  std::map<const ptx::Function*, std::unique_ptr<Routine>> routines_;
  Routine* entry_ = nullptr;
  uint32_t static_shared_size_ = 0;
  uint32_t dynamic_shared_start_ = 0;
  bool polls_ = false;
};

}  // namespace drywarp::machine
