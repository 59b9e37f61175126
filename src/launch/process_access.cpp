#include "launch/process_access.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/system/background_thread.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

enum class ProcFile : uint8_t { memory, system_call };

struct Request {
  unsigned pid = 0;
  ProcFile wanted{};
};

struct Answer {
  struct Body {
    int error = 0;
    std::array<char, 256> text{};
  } body;
  Fd file;
};

// A body, with room for one descriptor beside it.
struct Message {
  explicit Message(Answer::Body& body) : part{&body, sizeof body} {}

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

Answer answer_here(const Request& request) {
  const bool wants_memory = request.wanted == ProcFile::memory;
  const std::string_view name = wants_memory ? "mem" : "syscall";
  const std::string path = fmt::format("/proc/{}/{}", request.pid, name);
  Answer answer;
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || (!wants_memory && read(file.get(), answer.body.text.data(), answer.body.text.size()) < 0)) {
    answer.body.error = errno;
  } else if (wants_memory) {
    answer.file = std::move(file);
  }
  return answer;
}

void send_answer(int socket, Answer answer) {
  Message message(answer.body);
  if (const int file = answer.file.get(); answer.file) {
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(sizeof file);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  } else {
    message.header.msg_controllen = 0;
  }
  // The watcher waits for an answer, so it must learn that none will come.
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, MSG_NOSIGNAL)) < 0) {
    shutdown(socket, SHUT_RDWR);
  }
}

// Asks the launcher. If it does not answer, we open the file with our own rights.
Answer ask(const Fd& socket, const Request& request) {
  Answer answer;
  Message message(answer.body);
  if (!socket || TEMP_FAILURE_RETRY(send(socket.get(), &request, sizeof request, MSG_NOSIGNAL)) < 0 ||
      TEMP_FAILURE_RETRY(recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC)) <= 0) {
    return answer_here(request);
  }
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
    int file = -1;
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    answer.file = Fd(file);
  }
  return answer;
}

}  // namespace

Result<Fd> ProcessAccess::open_memory(unsigned pid) const {
  Answer answer = ask(socket_, {pid, ProcFile::memory});
  if (!answer.file) {
    // Without an error, the kernel has dropped the descriptor because we have too many open.
    const int code = answer.body.error != 0 ? answer.body.error : EMFILE;
    return fail_system(fmt::format("/proc/{}/mem", pid), code);
  }
  return std::move(answer.file);
}

Result<std::string> ProcessAccess::read_system_call(unsigned pid) const {
  const Answer answer = ask(socket_, {pid, ProcFile::system_call});
  if (answer.body.error != 0) {
    return fail_system(fmt::format("/proc/{}/syscall", pid), answer.body.error);
  }
  return from_c_array(answer.body.text);
}

AccessSockets make_access_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return {};
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

void serve_process_access(Fd socket) {
  // If no thread can start, the socket closes, and the watcher goes on with its own rights.
  (void)start_background_thread([owned = std::make_shared<Fd>(std::move(socket))] {
    for (Request request; TEMP_FAILURE_RETRY(recv(owned->get(), &request, sizeof request, 0)) == sizeof request;) {
      send_answer(owned->get(), answer_here(request));
    }
  });
}

}  // namespace gpusleuth
