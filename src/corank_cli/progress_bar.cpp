#include "progress_bar.h"

#include <cstdio>
#include <string>

namespace corank::cli {

ProgressBar::ProgressBar(bool visible, const char* stage) : visible_(visible), stage_(stage) { show(0); }

ProgressBar::~ProgressBar() {
  if (visible_) std::fputc('\n', stderr);
}

void ProgressBar::show(double fraction) {
  constexpr int width = 30;
  const int percent = static_cast<int>(100 * fraction);
  const std::lock_guard lock(mutex_);
  if (!visible_ || percent <= percent_) return;
  percent_ = percent;
  const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  const bool done = percent == 100;
  const auto seconds = static_cast<long>(done || percent == 0 ? spent : spent * (1 - fraction) / fraction);
  char time[48] = "";
  if (percent > 0) std::snprintf(time, sizeof time, "%ld:%02ld%s", seconds / 60, seconds % 60, done ? "" : " left");
  std::fprintf(stderr, "\r%-10s [%-*s] %3d%%  %-12s", stage_, width, std::string(width * percent / 100, '#').c_str(),
               percent, time);
}

}  // namespace corank::cli
