// Tells the command whether some process below it still uses the virtual GPU.
#pragma once

#include "support/file.h"

namespace drywarp {

class Attendance {
 public:
  // Hears from every process that is started afterwards.
  Attendance();

  bool is_anybody_left() const;

  // Counts this process, and what it forks, until it ends or becomes another program.
  static void join();

 private:
  FileDescriptor file_;
};

}  // namespace drywarp
