#include "support/os/interruption.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <string_view>
#include <utility>

namespace onnx2rv {
namespace {

constexpr std::array kInterruptions{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

/// The only mutable globals, since a signal handler takes no argument. The handler needs no lock: the command installs
/// it, works in one thread, and changes the list only while interruptions are put off. The lock is for the threads of
/// a program that calls the library, where there is no handler.
Leftover* newestLeftover = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
std::mutex leftoversMutex;           // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

sigset_t interruptions() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : kInterruptions) sigaddset(&set, number);
  return set;
}

/// Whoever started us may have wanted that, as nohup does.
bool isIgnored(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

/// std::filesystem::remove_all allocates, which a signal handler may not.
void removeTree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> entries{};
  for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const std::string_view inner = entry->d_name;
      if (inner != "." && inner != "..") removeTree(folder, entry->d_name);
      offset += entry->d_reclen;
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

void cleanUpOnInterruption() {
  struct sigaction action {};
  action.sa_handler = Leftover::interrupt;
  action.sa_mask = interruptions();
  for (const int number : kInterruptions) {
    if (!isIgnored(number)) sigaction(number, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

Leftover::Leftover(std::filesystem::path folder) : Leftover(std::move(folder), 0) {}
Leftover::Leftover(pid_t child) : Leftover({}, child) {}

Leftover::Leftover(std::filesystem::path folder, pid_t child) : folder_(std::move(folder)), child_(child) {
  const Uninterrupted whole;
  const std::lock_guard lock(leftoversMutex);
  older_ = std::exchange(newestLeftover, this);
}

Leftover::~Leftover() {
  const Uninterrupted whole;
  const std::lock_guard lock(leftoversMutex);
  Leftover** link = &newestLeftover;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
}

void Leftover::interrupt(int signal) {
  // This lets us wait for the children's children too, which might else write into a folder as it goes.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const Leftover* each = newestLeftover; each != nullptr; each = each->older_) {
    if (each->child_ == 0) continue;
    const pid_t whom = getpgid(each->child_) == each->child_ ? -each->child_ : each->child_;
    kill(whom, SIGKILL);
    while (waitpid(whom, nullptr, 0) > 0) continue;
  }
  for (const Leftover* each = newestLeftover; each != nullptr; each = each->older_) {
    if (!each->folder_.empty()) removeTree(AT_FDCWD, each->folder_.c_str());
  }
  // Dying of the signal itself tells a shell to stop its script too.
  restoreSignals();
  raise(signal);
}

Uninterrupted::Uninterrupted() {
  const sigset_t set = interruptions();
  pthread_sigmask(SIG_BLOCK, &set, &before_);
}

Uninterrupted::~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void restoreSignals() {
  for (int number = 1; number < NSIG; ++number) {
    if (!isIgnored(number) || number == SIGCHLD) std::signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace onnx2rv
