// libuv is not used. It would replace the SIGCHLD handler of a program that calls the library, and its children, such
// as QEMU, outlive a parent that is killed.
#include "support/os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <sstream>
#include <thread>

#include "support/error.h"
#include "support/os/interruption.h"

namespace onnx2rv {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannotStart(int error) {
  fail("cannot start another program: {}", std::generic_category().message(error));
}

int checked(int result) {
  if (result < 0) cannotStart(errno);
  return result;
}

bool isProgram(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

std::string readToEnd(const Descriptor& descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(descriptor.number(), buffer.data(), buffer.size()))) > 0;)
    text.append(buffer.data(), count);
  return text;
}

/// The user talks to a tool in the foreground. One in the background leads a process group, and ends with all of it.
enum class Ground : uint8_t { Fore, Back };

/// Runs in the child, which borrows our memory, so nothing may allocate or throw.
/// `descriptors` become 0, 1, 2 and 3.
[[noreturn]] void becomeProgram(char* const* arguments, char* const* environment, const char* folder,
                                std::array<int, 4> descriptors, Ground ground) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (ground == Ground::Back) setpgid(0, 0);
  restoreSignals();
  // A guest that crashes under qemu-user would leave a core file.
  const rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  for (int& descriptor : descriptors) descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, std::ssize(descriptors));
  for (int number = 0; number < std::ssize(descriptors); ++number) dup2(descriptors[number], number);
  // QEMU may live long, and must not hold open the pipes of a program that has called the library.
  if (ground == Ground::Back) syscall(SYS_close_range, descriptors.size(), ~0U, 0);
  if (chdir(folder) == 0) execve(arguments[0], arguments, environment);
  _exit(127);
}

std::vector<char*> pointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environmentFor(Ground ground) {
  std::vector<std::string> variables;
  for (char* const* variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  if (ground == Ground::Fore) return variables;
  // GCC has no chance to remove its own temporary files when it is killed.
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("TMPDIR="); });
  variables.emplace_back("TMPDIR=.");
  return variables;
}

/// Unlike fork, vfork copies nothing of a large program that calls the library, and runs none of its hooks.
pid_t spawn(char* const* arguments, char* const* environment, const char* folder, const std::array<int, 4>& descriptors,
            Ground ground) {
  const pid_t id = vfork();
  if (id == 0) becomeProgram(arguments, environment, folder, descriptors, ground);
  return id;
}

/// Where the status was lost, a tool that has not complained is taken to have succeeded.
Process::Ending endingOf(std::optional<int> status, std::string output, std::string errors) {
  const bool succeeded = status ? *status == 0 : errors.empty();
  std::string how = !status                ? "unknown exit status"
                    : WIFSIGNALED(*status) ? strsignal(WTERMSIG(*status))
                                           : fmt::format("exit status {}", WEXITSTATUS(*status));
  return {succeeded, std::move(how), std::move(output), std::move(errors)};
}

/// Repeats `move`, which returns the bytes that it moved, until `size` are done.
template <class Move>
Process::Transfer transfer(int descriptor, int16_t event, size_t size, Process::Deadline deadline, Move move) {
  for (size_t done = 0; done < size;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    if (left <= 0) return Process::Transfer::TimedOut;
    pollfd waiting{descriptor, event, 0};
    if (poll(&waiting, 1, static_cast<int>(std::min<int64_t>(left, 60'000))) <= 0) continue;
    const ssize_t moved = move(done);
    if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR)) return Process::Transfer::Closed;
    done += std::max<ssize_t>(moved, 0);
  }
  return Process::Transfer::Complete;
}

}  // namespace

/// The kernel kills a child when the thread that started it ends, so each has a thread that only waits to be dismissed.
class Child {
 public:
  Child(std::vector<std::string> arguments, const fs::path& folder, std::array<int, 4> descriptors, Ground ground) {
    std::vector<std::string> variables = environmentFor(ground);
    const std::vector<char*> argumentPointers = pointersTo(arguments);
    const std::vector<char*> variablePointers = pointersTo(variables);
    std::promise<pid_t> started;
    std::future<pid_t> id = started.get_future();
    const Uninterrupted whole;
    parent_ = std::jthread([&, started = std::move(started), dismissed = dismissal_.get_future()]() mutable {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      const pid_t child = spawn(argumentPointers.data(), variablePointers.data(), folder.c_str(), descriptors, ground);
      started.set_value(child < 0 ? -errno : child);
      dismissed.wait();
    });
    id_ = id.get();
    if (id_ < 0) cannotStart(-id_);
    leftover_.emplace(id_);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    // Once someone has collected it, its number may be another's.
    siginfo_t unused{};
    if (!leftover_ || waitid(P_PID, id_, &unused, WEXITED | WNOHANG | WNOWAIT) != 0) return;
    kill(-id_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }

  /// Returns nothing if the program that we are in collects every child itself, or ignores SIGCHLD.
  std::optional<int> awaitStatus() {
    int status = 0;
    const bool known = TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) == id_;
    leftover_.reset();
    return known ? std::optional(status) : std::nullopt;
  }

 private:
  std::jthread parent_;
  /// The dismissal is given by its destructor, which runs before the thread is joined.
  std::promise<void> dismissal_;
  pid_t id_ = -1;
  std::optional<Leftover> leftover_;
};

std::optional<fs::path> findProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return isProgram(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path candidate = fs::path(folder) / name;
    if (isProgram(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

fs::path requireProgram(const std::string& name, std::string_view package) {
  std::optional<fs::path> program = findProgram(name);
  require(program.has_value(), "{} is not on the PATH; install it (on Debian or Ubuntu: sudo apt install {})", name,
          package);
  return *program;
}

Process::Process(const std::vector<std::string>& arguments, const fs::path& folder)
    : errors_(checked(memfd_create("errors", MFD_CLOEXEC))) {
  // A socket, unlike a pipe, can be written to without risking SIGPIPE.
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()));
  connection_ = Descriptor(ends[0]);
  const Descriptor childEnd(ends[1]);
  const Descriptor ownFile(checked(memfd_create("scratch", MFD_CLOEXEC)));

  child_ = std::make_unique<Child>(arguments, folder,
                                   std::array{childEnd.number(), childEnd.number(), errors_.number(), ownFile.number()},
                                   Ground::Back);
}

Process::~Process() = default;

Process::Transfer Process::send(std::span<const std::byte> bytes, Deadline deadline) {
  return transfer(connection_.number(), POLLOUT, bytes.size(), deadline, [&](size_t done) {
    return ::send(connection_.number(), bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL | MSG_DONTWAIT);
  });
}

Process::Transfer Process::receive(std::span<std::byte> bytes, Deadline deadline) {
  return transfer(connection_.number(), POLLIN, bytes.size(), deadline, [&](size_t done) {
    return recv(connection_.number(), bytes.data() + done, bytes.size() - done, MSG_DONTWAIT);
  });
}

Process::Ending Process::finish() {
  shutdown(connection_.number(), SHUT_WR);
  std::string output = readToEnd(connection_);
  const std::optional<int> status = child_->awaitStatus();
  lseek(errors_.number(), 0, SEEK_SET);
  std::string errors = readToEnd(errors_);
  while (errors.ends_with('\n')) errors.pop_back();
  return endingOf(status, std::move(output), std::move(errors));
}

Process::Ending runVisibly(const std::vector<std::string>& arguments) {
  const Descriptor ownFile(checked(memfd_create("scratch", MFD_CLOEXEC)));
  Child child(arguments, ".", {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO, ownFile.number()}, Ground::Fore);
  return endingOf(child.awaitStatus(), "", "");
}

}  // namespace onnx2rv
