// What a linker takes: sections, symbols and relocations.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/machine/module.h"
#include "backend/object/pieces.h"

namespace onnx2rv::backend {

struct ObjectFile {
  struct Relocation {
    int64_t offset;
    /// One of <elf.h>'s R_RISCV_*.
    uint32_t type;
    /// An index into `symbols`.
    size_t symbol;
  };
  /// Every section is loaded, and none is writable.
  struct Section {
    std::string name;
    bool executable;
    int64_t alignment;
    Pieces contents{};
    std::vector<Relocation> relocations{};
  };
  struct Symbol {
    std::string name;
    Linkage linkage;
    /// An index into `sections`; nothing if the linker has to find it elsewhere.
    std::optional<size_t> section{};
    int64_t offset = 0;
    /// Only a function has a size.
    std::optional<int64_t> size{};
  };

  Isa isa;
  std::vector<Section> sections{};
  std::vector<Symbol> symbols{};
};

/// What GNU as makes of the module's assembly. It shares the module's constants.
ObjectFile objectOf(const Module& module);

}  // namespace onnx2rv::backend
