// Removable drives.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <system_error>

namespace onnx2rv {

/// The folders where a FAT volume could be mounted, WSL's view of one included. Other drives are left out, because a
/// look into a network drive can hang. ONNX2RV_MOUNTS may name a file to read in place of /proc/self/mounts.
std::set<std::string> mountedFatDrives();

/// Copies straight into `target`, and waits for the drive. Returns the error, if the drive did not confirm the copy.
std::error_code copyToDrive(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace onnx2rv
