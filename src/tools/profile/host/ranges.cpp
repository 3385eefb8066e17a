// The tool's side of NVTX, whose headers load the library that NVTX_INJECTION64_PATH names and let it fill their
// tables.
#include "host_link.h"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

// The parts of NVTX's binary interface that ranges need.
struct Attributes {
  enum Kind : int32_t { none, narrow, wide, registered };

  std::array<uint64_t, 4> unused;
  Kind kind;
  const void* message;
};
using Slot = void (**)();
struct Callbacks {
  size_t size;
  int (*find_table)(int module, Slot** slots, unsigned* count);
};
constexpr int callbacks_table = 1, core_module = 1, domains_module = 5;

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::array<char, 256> bytes{};
  if (text != nullptr) std::snprintf(bytes.data(), bytes.size(), "%.255ls", text);
  return bytes.data();
}

std::string text_of(const Attributes* event) {
  if (event == nullptr || event->kind == Attributes::none) return "";
  return event->kind == Attributes::wide ? text_of(static_cast<const wchar_t*>(event->message))
                                         : text_of(static_cast<const char*>(event->message));
}

// A domain and a registered string are their text, for as long as the process lives.
template <class Letter>
const char* keep(const Letter* text) {
  return strdup(text_of(text).c_str());
}

template <class Letter>
const char* register_string(const char* /*domain*/, const Letter* text) {
  return keep(text);
}

uint64_t open(const char* domain, const std::string& message, bool is_pushed) {
  // The recorder starts with the first call of CUDA.
  if (int version = 0; drywarp_host_link.open_range == nullptr) {
    if (void* function = dlsym(RTLD_DEFAULT, "cudaDriverGetVersion"))
      reinterpret_cast<int (*)(int*)>(function)(&version);
  }
  const std::string name = domain != nullptr ? domain + (':' + message) : message;
  return drywarp_host_link.open_range != nullptr ? drywarp_host_link.open_range(name.c_str(), is_pushed) : 0;
}

void close_in(const char* /*domain*/, uint64_t id) {
  if (drywarp_host_link.close_range != nullptr) drywarp_host_link.close_range(id);
}

// It is never destroyed, since destructors mark ranges too.
std::vector<uint64_t>& stack_of(const char* domain) {
  thread_local auto* const stacks = new std::map<std::string, std::vector<uint64_t>>;
  return (*stacks)[text_of(domain)];
}

template <class Message>
uint64_t start_in(const char* domain, const Message* message) {
  return open(domain, text_of(message), false);
}

template <class Message>
int push_in(const char* domain, const Message* message) {
  stack_of(domain).push_back(open(domain, text_of(message), true));
  return int(stack_of(domain).size()) - 1;
}

int pop_in(const char* domain) {
  std::vector<uint64_t>& stack = stack_of(domain);
  if (stack.empty()) return -1;
  close_in(domain, stack.back());
  stack.pop_back();
  return int(stack.size());
}

template <class Message>
uint64_t start(const Message* message) {
  return start_in(nullptr, message);
}
template <class Message>
int push(const Message* message) {
  return push_in(nullptr, message);
}
void end(uint64_t id) { close_in(nullptr, id); }
int pop() { return pop_in(nullptr); }

// Fills a module's table from `first` on.
template <class... Functions>
void fill(const Callbacks& callbacks, int module, unsigned first, Functions*... functions) {
  Slot* slots = nullptr;
  unsigned count = 0;
  if (callbacks.find_table(module, &slots, &count) == 0 || first + sizeof...(functions) > count) return;
  ((*slots[first++] = reinterpret_cast<void (*)()>(functions)), ...);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*find_export)(uint32_t id)) {
  const auto* callbacks = static_cast<const Callbacks*>(find_export(callbacks_table));
  if (callbacks == nullptr) return 0;
  fill(*callbacks, core_module, 4, &start<Attributes>, &start<char>, &start<wchar_t>, &end, &push<Attributes>,
       &push<char>, &push<wchar_t>, &pop);
  fill(*callbacks, domains_module, 2, &start_in<Attributes>, &close_in, &push_in<Attributes>, &pop_in);
  fill(*callbacks, domains_module, 10, &register_string<char>, &register_string<wchar_t>, &keep<char>, &keep<wchar_t>);
  return 1;
}
