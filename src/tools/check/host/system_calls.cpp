// Wraps the C library's functions for input and output. It is a library of its own, since libdrywarp.so exports only
// CUDA's names. Streams have wrappers too, because the C library calls its own `read` directly.
#include "system_calls.h"

#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>

#define DRYWARP_EXPORT extern "C" [[gnu::visibility("default")]]

extern "C" {
[[gnu::visibility("default")]] drywarp::check::SystemCallListener drywarp_system_call_listener = nullptr;
}

namespace {

class Loan {
 public:
  Loan(const void* buffer, size_t size, bool writes) : buffer_(buffer), size_(size), writes_(writes) { tell(true); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { tell(false); }

 private:
  void tell(bool begins) const {
    const int error = errno;
    if (drywarp_system_call_listener != nullptr && size_ != 0)
      drywarp_system_call_listener(buffer_, size_, writes_, begins);
    errno = error;
  }

  const void* buffer_;
  size_t size_;
  bool writes_;
};

}  // namespace

// Each has the parameter `buffer`.
// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)
#define WRAP(Result, name, parameters, arguments, size, writes)                          \
  DRYWARP_EXPORT Result name parameters {                                                \
    static const auto next = reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name)); \
    const Loan loan(buffer, size, writes);                                               \
    return next arguments;                                                               \
  }
#define WRAP_FILE(name, Buffer, writes) \
  WRAP(ssize_t, name, (int file, Buffer buffer, size_t size), (file, buffer, size), size, writes)
#define WRAP_FILE_AND(name, Buffer, Last, writes) \
  WRAP(ssize_t, name, (int file, Buffer buffer, size_t size, Last last), (file, buffer, size, last), size, writes)
#define WRAP_STREAM(name, Buffer, writes)                                                                     \
  WRAP(size_t, name, (Buffer buffer, size_t size, size_t count, void* stream), (buffer, size, count, stream), \
       size* count, writes)

WRAP_FILE(read, void*, true)
WRAP_FILE(write, const void*, false)
WRAP_FILE_AND(__read_chk, void*, size_t, true)
WRAP_FILE_AND(pread, void*, off_t, true)
WRAP_FILE_AND(pread64, void*, off_t, true)
WRAP_FILE_AND(pwrite, const void*, off_t, false)
WRAP_FILE_AND(pwrite64, const void*, off_t, false)
WRAP_FILE_AND(recv, void*, int, true)
WRAP_FILE_AND(send, const void*, int, false)
WRAP_STREAM(fread, void*, true)
WRAP_STREAM(fread_unlocked, void*, true)
WRAP_STREAM(fwrite, const void*, false)
WRAP_STREAM(fwrite_unlocked, const void*, false)
WRAP(size_t, __fread_chk, (void* buffer, size_t room, size_t size, size_t count, void* stream),
     (buffer, room, size, count, stream), size* count, true)

WRAP(ssize_t, sendto, (int file, const void* buffer, size_t size, int flags, const void* to, unsigned length),
     (file, buffer, size, flags, to, length), size, false)
WRAP(ssize_t, recvfrom, (int file, void* buffer, size_t size, int flags, void* from, unsigned* length),
     (file, buffer, size, flags, from, length), size, true)
WRAP(ssize_t, __recv_chk, (int file, void* buffer, size_t size, size_t room, int flags),
     (file, buffer, size, room, flags), size, true)
WRAP(ssize_t, __pread_chk, (int file, void* buffer, size_t size, off_t at, size_t room), (file, buffer, size, at, room),
     size, true)
WRAP(ssize_t, __pread64_chk, (int file, void* buffer, size_t size, off_t at, size_t room),
     (file, buffer, size, at, room), size, true)
WRAP(ssize_t, getrandom, (void* buffer, size_t size, unsigned flags), (buffer, size, flags), size, true)

// The layout of struct iovec, whose header would also declare these functions.
struct Piece {
  void* start;
  size_t size;
};

template <class Call>
ssize_t with_pieces(const Piece* pieces, int count, bool writes, Call call) {
  if (count <= 0 || pieces == nullptr) return call();
  const Loan loan(pieces->start, pieces->size, writes);
  return with_pieces(pieces + 1, count - 1, writes, call);
}

// The start of struct msghdr.
struct Message {
  void* name;
  unsigned name_length;
  const Piece* pieces;
  size_t count;
};

#define WRAP_PIECES(name, parameters, arguments, pieces, count, writes)                  \
  DRYWARP_EXPORT ssize_t name parameters {                                               \
    static const auto next = reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name)); \
    return with_pieces(pieces, count, writes, [&] { return next arguments; });           \
  }
#define WRAP_VECTOR(name, writes) \
  WRAP_PIECES(name, (int file, const Piece* pieces, int count), (file, pieces, count), pieces, count, writes)
#define WRAP_VECTOR_AT(name, writes)                                                                                \
  WRAP_PIECES(name, (int file, const Piece* pieces, int count, off_t at), (file, pieces, count, at), pieces, count, \
              writes)
#define WRAP_VECTOR_WITH_FLAGS(name, writes)                                                                           \
  WRAP_PIECES(name, (int file, const Piece* pieces, int count, off_t at, int flags), (file, pieces, count, at, flags), \
              pieces, count, writes)
#define WRAP_MESSAGE(name, writes)                                                   \
  WRAP_PIECES(name, (int file, Message* message, int flags), (file, message, flags), \
              message != nullptr ? message->pieces : nullptr, message != nullptr ? int(message->count) : 0, writes)

WRAP_VECTOR(readv, true)
WRAP_VECTOR(writev, false)
WRAP_VECTOR_AT(preadv, true)
WRAP_VECTOR_AT(preadv64, true)
WRAP_VECTOR_AT(pwritev, false)
WRAP_VECTOR_AT(pwritev64, false)
WRAP_VECTOR_WITH_FLAGS(preadv2, true)
WRAP_VECTOR_WITH_FLAGS(preadv64v2, true)
WRAP_VECTOR_WITH_FLAGS(pwritev2, false)
WRAP_VECTOR_WITH_FLAGS(pwritev64v2, false)
WRAP_MESSAGE(recvmsg, true)
WRAP_MESSAGE(sendmsg, false)
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)
