// What `--march` promises of the core, and the ABI that `--mabi` chooses on it.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2rv {

struct Abi {
  std::string_view name;
  int xlen;
  /// Floats of up to this many bytes are passed in float registers, and a callee preserves that much of fs0 to fs11.
  int floatBytes;
  bool isEmbedded = false;
};

inline constexpr auto kAbis = std::to_array<Abi>({
    {"ilp32e", 32, 0, true},
    {"ilp32", 32, 0},
    {"ilp32f", 32, 4},
    {"ilp32d", 32, 8},
    {"lp64", 64, 0},
    {"lp64f", 64, 4},
    {"lp64d", 64, 8},
});

class Isa {
 public:
  enum class Source : uint8_t {
    /// A standard extension that does not exist is refused.
    User,
    /// A file that was accepted once must still open, so such an extension only gets a note.
    Stored,
    /// A manifest without the field `vlen` describes code that took every draft of V for V 1.0.
    EarlyManifest,
  };

  /// Takes an ISA string or a profile, in either case, with or without versions. The ABI is the ISA's usual one.
  static Isa parse(std::string_view text, Source source = Source::User);
  /// Fails with the ABIs that fit if the named one does not. An empty name changes nothing.
  Isa withAbi(std::string_view name) const;

  int xlen() const { return xlen_; }
  int wordBytes() const { return xlen_ / 8; }
  /// The extension is given by its lower-case name, such as "m" or "zbb". Extensions that others imply count too.
  bool has(std::string_view extension) const { return extensions_.contains(extension); }
  const std::set<std::string, std::less<>>& extensions() const { return extensions_; }

  bool isEmbedded() const { return has("e"); }
  bool canMultiply() const { return has("zmmul"); }
  /// Zca is C without the loads and stores of floats, which are Zcf and Zcd.
  bool canCompress() const { return has("zca"); }
  /// The width of the floating-point registers in bytes, or 0.
  int floatBytes() const { return has("d") ? 8 : has("f") ? 4 : 0; }

  /// The width of a vector register in bytes that the code is tuned for and needs; 0 without vectors.
  int vectorBytes() const { return vectorBytes_; }
  bool hasVectorsOf(int elementBytes, bool floats) const;

  /// What code for `other` may use and this lacks, in words; empty if it runs here.
  std::string firstLackOf(const Isa& other) const;

  /// Returns the string as the user wrote it, in lower case.
  const std::string& name() const { return name_; }
  /// The string that names only the extensions which decide the generated code.
  std::string usedName() const;
  /// Returns the ISA with only the extensions that generated code or the runtime may use, for the assembler and the C
  /// compiler. Older tools know no Zca, so a core that has only a part of C has none of it here.
  std::string toolName() const;
  const Abi& abi() const { return abi_; }
  /// These tell the user where the string is not taken at its word.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::vector<std::string> usedExtensions() const;
  bool canFollow(const Abi& abi) const;

  int xlen_ = 32;
  int vectorBytes_ = 0;
  std::string name_;
  std::set<std::string, std::less<>> extensions_;
  Abi abi_{};
  std::vector<std::string> notes_;
};

}  // namespace onnx2rv
