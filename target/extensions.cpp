#include "target/extensions.h"

#include <algorithm>
#include <array>

namespace onnx2rv {
namespace {

using enum Extension::Kind;

// A suggestion for a mistyped name is the first of the closest rows, so the used extensions come first. What an
// extension implies only together with another, as C does with F, is in isa.cpp.
// clang-format off
constexpr auto kExtensions = std::to_array<Extension>({
    {"m", "zmmul", Used},
    {"zmmul", "", Used},
    {"f", "", Used},
    {"d", "f", Used},
    {"zba", "", Used},
    {"zbb", "", Used},
    {"zfhmin", "f", Used},
    {"zvfhmin", "zve32f", Used},
    {"zca", "", Used},
    {"zcf", "zca f", Used},
    {"zcd", "zca d", Used},
    {"zve32x", "zvl32b", Used},
    {"zve32f", "zve32x f", Used},
    {"zve64x", "zve32x zvl64b", Used},
    {"zve64f", "zve64x zve32f", Used},
    {"zve64d", "zve64f d", Used},
    {"zvl32b", "", Used},
    {"zvl64b", "zvl32b", Used},
    {"zvl128b", "zvl64b", Used},
    {"zvl256b", "zvl128b", Used},
    {"zvl512b", "zvl256b", Used},
    {"zvl1024b", "zvl512b", Used},
    {"zvl2048b", "zvl1024b"},
    {"zvl4096b", "zvl2048b"},
    {"zvl8192b", "zvl4096b"},
    {"zvl16384b", "zvl8192b"},
    {"zvl32768b", "zvl16384b"},
    {"zvl65536b", "zvl32768b"},

    // These are the other single letters. Older kernels and device trees list the privilege modes S and U among them,
    // and an X that says only that the core has extensions of its vendor's.
    {"g", "i m a d"}, {"a", "zaamo zalrsc"}, {"q", "d"}, {"c", "zca"}, {"b", "zba zbb zbs"}, {"v", "zve64d zvl128b"},
    {"i"}, {"e"}, {"h"}, {"k"}, {"n"}, {"p"}, {"s"}, {"u"}, {"x"},

    // These are the unprivileged extensions for integers, memory and atomics.
    {"zicsr"}, {"zifencei"}, {"zicntr"}, {"zihpm"}, {"zicond"}, {"zihintntl"}, {"zihintpause"}, {"zimop"}, {"zilsd"},
    {"zibi"}, {"zicfilp"}, {"zicfiss"}, {"zic64b"}, {"zicbom"}, {"zicbop"}, {"zicboz"}, {"ziccamoa"}, {"ziccamoc"},
    {"ziccid"}, {"ziccif"}, {"zicclsm"}, {"ziccrse"}, {"ztso"}, {"zaamo"}, {"zalrsc"}, {"zalasr"}, {"zawrs"},
    {"za64rs"}, {"za128rs"}, {"zam"}, {"zama16b"}, {"zbs"}, {"zbc"}, {"zbkb"}, {"zbkc"}, {"zbkx"}, {"zknd"}, {"zkne"},
    {"zknh"}, {"zkr"}, {"zksed"}, {"zksh"}, {"zkt"},
    {"zabha", "zaamo"}, {"zacas", "zaamo"}, {"zk", "zkn zkr zkt"}, {"zkn", "zbkb zbkc zbkx zkne zknd zknh"},
    {"zks", "zbkb zbkc zbkx zksed zksh"},

    // These add compressed instructions. The last three are vendors', whose other extensions need no row.
    {"zcb", "zca"}, {"zcmop", "zca"}, {"zce", "zcb zcmp zcmt"},
    {"zcmp", "zca", Unused, "zcd"},
    {"zcmt", "zca", Unused, "zcd"},
    {"zclsd", "zca zilsd", Unused, "zcf"},
    {"xw", "", Unused, "zcd"},
    {"xwchc", "zca", Unused, "zcd"},
    {"xqccmp", "zca", Unused, "zcd"},

    // These are for floats. Zfinx keeps them in the integer registers, so such a core counts as one without an FPU.
    {"zfa", "f"}, {"zfh", "zfhmin"}, {"zfbfmin", "f"}, {"zdinx", "zfinx"}, {"zqinx", "zdinx"},
    {"zhinx", "zhinxmin"}, {"zhinxmin", "zfinx"},
    {"zfinx"},

    // These add to the vector unit.
    {"zvfh", "zvfhmin zfhmin"}, {"zvfbfmin", "zve32f"}, {"zvfbfwma", "zvfbfmin zfbfmin"},
    {"zvbb", "zvkb"}, {"zvbc", "zve64x"}, {"zvkb", "zve32x"}, {"zvkg", "zve32x"}, {"zvkned", "zve32x"},
    {"zvknha", "zve32x"}, {"zvknhb", "zve64x"}, {"zvksed", "zve32x"}, {"zvksh", "zve32x"},
    {"zvkn", "zvkned zvknhb zvkb zvkt"}, {"zvknc", "zvkn zvbc"}, {"zvkng", "zvkn zvkg"},
    {"zvks", "zvksed zvksh zvkb zvkt"}, {"zvksc", "zvks zvbc"}, {"zvksg", "zvks zvkg"},
    {"zvkt"}, {"zvbc32e"}, {"zvfbfa"}, {"zvfofp8min"}, {"zvkgs"}, {"zvqdotq"},

    // These belong to drafts of B, P and V that SDKs still name.
    {"zbe"}, {"zbf"}, {"zbm"}, {"zbp"}, {"zbr"}, {"zbt"}, {"zbpbo"}, {"zpn"}, {"zprvsfextra"}, {"zpsfoperand"},
    {"zvamo"}, {"zvediv"}, {"zvlsseg"}, {"zvqmac"},

    // These are the privileged extensions, which /proc/cpuinfo lists with the others.
    {"sdext"}, {"sdtrig"}, {"sha"}, {"shcounterenw"}, {"shgatpa"}, {"shlcofideleg"}, {"shtvala"}, {"shvsatpa"},
    {"shvstvala"}, {"shvstvecd"}, {"smaia"}, {"smcdeleg"}, {"smclic"}, {"smcntrpmf"}, {"smcsrind"}, {"smctr"},
    {"smdbltrp"}, {"smepmp"}, {"smmpm"}, {"smnpm"}, {"smpmpmt"}, {"smrnmi"}, {"smstateen"}, {"ssaia"}, {"ssccfg"},
    {"ssccptr"}, {"sscofpmf"}, {"sscounterenw"}, {"sscsrind"}, {"ssctr"}, {"ssdbltrp"}, {"ssnpm"}, {"sspm"},
    {"ssqosid"}, {"ssstateen"}, {"ssstrict"}, {"sstc"}, {"sstvala"}, {"sstvecd"}, {"ssu64xl"}, {"supm"}, {"sv32"},
    {"sv39"}, {"sv48"}, {"sv57"}, {"svade"}, {"svadu"}, {"svbare"}, {"svinval"}, {"svnapot"}, {"svpbmt"},
    {"svrsw60t59b"}, {"svukte"}, {"svvptc"},
    {"sm"}, {"ss"},

    // A profile lists the instructions that it makes mandatory, and leaves out its rules for memory and privilege.
    {"rvi20u32", "i", Profile},
    {"rvi20u64", "i", Profile},
    {"rva20u64", "g c zicsr zicntr", Profile},
    {"rva22u64", "rva20u64 b zihpm zihintpause zicbom zicbop zicboz zfhmin zkt", Profile},
    {"rva23u64", "rva22u64 rvb23u64 v zvfhmin zvbb zvkt", Profile},
    {"rvb23u64", "rva20u64 b zihpm zihintpause zicbom zicbop zicboz zkt zihintntl zicond zimop zcmop zcb zfa zawrs",
     Profile},
    {"rvm23u32", "i m b zce zicond zihintpause zihintntl zicbop zimop zcmop", Profile},
    {"rva20s64", "rva20u64 zifencei", Profile},
    {"rva22s64", "rva22u64 zifencei", Profile},
    {"rva23s64", "rva23u64 zifencei h", Profile},
    {"rvb23s64", "rvb23u64 zifencei", Profile},
});
// clang-format on

}  // namespace

std::vector<std::string_view> Extension::implied() const {
  std::vector<std::string_view> names;
  for (size_t start = 0; start < implies.size();) {
    const size_t end = std::min(implies.find(' ', start), implies.size());
    names.push_back(implies.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

std::span<const Extension> allExtensions() { return kExtensions; }

const Extension* findExtension(std::string_view name) {
  for (const Extension& extension : kExtensions) {
    if (extension.name == name) return &extension;
  }
  return nullptr;
}

}  // namespace onnx2rv
