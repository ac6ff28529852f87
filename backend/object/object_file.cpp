#include "backend/object/object_file.h"

#include "backend/object/elf_writer.h"
#include "backend/object/machine_code.h"
#include "support/os/elf_constants.h"

namespace onnx2rv::backend {
namespace {

class ObjectMaker {
 public:
  explicit ObjectMaker(const Module& module) : module_(module), object_{module.isa()} {}

  ObjectFile make() && {
    const size_t text = addSection({module_.codeSection(), true, module_.codeAlignment()});
    const std::vector<MachineCode::Reference> references = addRoutines(text);
    addConstants();
    for (const MachineCode::Reference& reference : references) relocate(text, reference);
    return std::move(object_);
  }

 private:
  size_t addSection(ObjectFile::Section section) {
    object_.sections.push_back(std::move(section));
    return object_.sections.size() - 1;
  }

  size_t addSymbol(ObjectFile::Symbol symbol) {
    symbolsByName_.emplace(symbol.name, object_.symbols.size());
    object_.symbols.push_back(std::move(symbol));
    return object_.symbols.size() - 1;
  }

  /// What the module does not define is libgcc's.
  size_t symbolNamed(const std::string& name) {
    const auto known = symbolsByName_.find(name);
    return known != symbolsByName_.end() ? known->second : addSymbol({name, Linkage::Global});
  }

  std::vector<MachineCode::Reference> addRoutines(size_t text) {
    const std::vector<const FinishedRoutine*> routines = module_.routinesInOrder();
    std::vector<const Listing*> listings;
    listings.reserve(routines.size());
    for (const FinishedRoutine* routine : routines) listings.push_back(&routine->listing);
    MachineCode code = assemble(listings, module_.isa());
    // The psABI's mapping symbol, which tells a disassembler what extensions to expect.
    addSymbol({"$x" + architectureOf(module_.isa()), Linkage::Local, text});
    for (size_t index = 0; index < routines.size(); ++index) {
      addSymbol({routines[index]->callee.symbol, routines[index]->linkage, text, code.bounds[index],
                 code.bounds[index + 1] - code.bounds[index]});
    }
    object_.sections[text].contents.append(SharedBytes::owning(std::move(code.bytes)));
    return std::move(code.references);
  }

  void addConstants() {
    const bool far = module_.hasFarConstants();
    const size_t near = far ? addSection({nearSectionOf(module_.prefix()), false, kConstantAlignment}) : 0;
    const size_t weights = addSection({farSectionOf(module_.prefix()), false, kConstantAlignment});
    Pieces& contents = object_.sections[weights].contents;
    for (const ModuleConstant& constant : module_.constants()) {
      contents.padTo(kConstantAlignment);
      const size_t symbol = addSymbol({module_.labelOf(constant), Linkage::Local, weights, contents.size()});
      contents.append(constant.bytes);
      if (far) addDistance(near, constant.symbol, symbol);
    }
  }

  /// A 64-bit word that holds how far it is from itself to `target`.
  void addDistance(size_t near, const std::string& name, size_t target) {
    ObjectFile::Section& section = object_.sections[near];
    const int64_t offset = section.contents.size();
    section.contents.append(std::string(8, '\0'));
    section.relocations.push_back({offset, R_RISCV_ADD64, target});
    section.relocations.push_back({offset, R_RISCV_SUB64, addSymbol({name, Linkage::Local, near, offset})});
  }

  void relocate(size_t text, const MachineCode::Reference& reference) {
    std::vector<ObjectFile::Relocation>& relocations = object_.sections[text].relocations;
    const auto& [offset, opcode, symbol] = reference;
    if (opcode == Opcode::Call) return relocations.push_back({offset, R_RISCV_CALL_PLT, symbolNamed(symbol)});
    relocations.push_back({offset, R_RISCV_PCREL_HI20, symbolNamed(symbol)});
    // The addi names its auipc, and not the constant.
    relocations.push_back({offset + 4, R_RISCV_PCREL_LO12_I, addSymbol({".L0", Linkage::Local, text, offset})});
  }

  const Module& module_;
  ObjectFile object_;
  std::unordered_map<std::string, size_t> symbolsByName_;
};

}  // namespace

ObjectFile objectOf(const Module& module) { return ObjectMaker(module).make(); }

}  // namespace onnx2rv::backend
