// Clocks one of the wrappers beside this file, as its memory and its devices, and prints what it counted as JSON.
// Usage: simulator IMAGE OUTPUT MOST_CYCLES
#include <Vwrapper.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "devices.h"

namespace {

/// These two follow link.ld.
constexpr uint32_t kRamOrigin = 1 << 20;
constexpr uint32_t kMemoryBytes = 2 << 20;
constexpr int kResetCycles = 8;

std::runtime_error problemAt(const std::string& what, uint32_t address) {
  std::ostringstream text;
  text << what << " at 0x" << std::hex << address;
  return std::runtime_error(text.str());
}

class Machine {
 public:
  Machine(const std::string& image, const std::string& output) : output_(output, std::ios::binary) {
    std::ifstream file(image, std::ios::binary);
    if (!file || !output_) throw std::runtime_error("cannot open " + (file ? output : image));
    file.read(memory_.data(), kMemoryBytes);
  }

  void run(int64_t mostCycles) {
    // An asynchronous reset needs an edge.
    core_.reset = 0;
    core_.eval();
    core_.reset = 1;
    for (int cycle = 0; cycle < kResetCycles; ++cycle) tick();
    core_.reset = 0;

    for (int64_t cycle = 0; !ended_; ++cycle) {
      if (cycle == mostCycles) throw problemAt("the program ran out of cycles", core_.fetch_address);
      core_.fetched = load(core_.fetch_address);
      core_.loaded = load(core_.data_address);
      if (core_.stored_bytes != 0) store(core_.data_address & ~3U, core_.stored, core_.stored_bytes);
      if (counting_) count();
      tick();
    }
  }

  void report(std::ostream& out) const {
    out << R"({"status": )" << status_ << R"(, "cycles": )" << cycles_ << R"(, "misses": [)" << codeMisses_ << ", "
        << constantMisses_ << ", " << ramMisses_ << "]}\n";
  }

 private:
  void tick() {
    core_.clock = 0;
    core_.eval();
    core_.clock = 1;
    core_.eval();
  }

  void count() {
    ++cycles_;
    codeMisses_ += core_.fills_code;
    (core_.data_address < kRamOrigin ? constantMisses_ : ramMisses_) += core_.fills_data;
  }

  /// An idle bus may show any address, so one outside the memory is no error.
  uint32_t load(uint32_t address) const {
    uint32_t word = 0;
    if (address < kMemoryBytes) std::memcpy(&word, &memory_[address & ~3U], sizeof word);
    return word;
  }

  void store(uint32_t address, uint32_t word, unsigned bytes) {
    if (address >= kMemoryBytes) return storeToDevice(address, word);
    for (unsigned byte = 0; byte < 4; ++byte) {
      if ((bytes >> byte & 1) != 0) memory_[address + byte] = static_cast<char>(word >> 8 * byte);
    }
  }

  void storeToDevice(uint32_t address, uint32_t word) {
    switch (address) {
      case DEVICE_START: counting_ = true; break;
      case DEVICE_STOP:
        counting_ = false;
        status_ = static_cast<int32_t>(word);
        break;
      case DEVICE_OUTPUT: output_.put(static_cast<char>(word)); break;
      case DEVICE_EXIT: ended_ = true; break;
      case DEVICE_TRAP: throw problemAt("the program trapped", word);
      default: throw problemAt("the program stored outside the memory", address);
    }
  }

  Vwrapper core_;
  std::vector<char> memory_ = std::vector<char>(kMemoryBytes);
  std::ofstream output_;
  bool counting_ = false;
  bool ended_ = false;
  int32_t status_ = 0;
  int64_t cycles_ = 0;
  int64_t codeMisses_ = 0;
  int64_t constantMisses_ = 0;
  int64_t ramMisses_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::runtime_error("usage: simulator IMAGE OUTPUT MOST_CYCLES");
    Machine machine(argv[1], argv[2]);
    machine.run(std::stoll(argv[3]));
    machine.report(std::cout);
    return 0;
  } catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
  }
}
