#include "stoker/doctor/environment/installation.h"

#include <gmock/gmock.h>

#include <map>

#include "stoker/base/error.h"
#include "stoker/doctor/environment/assessment.h"
#include "stoker/doctor/environment/gpu_models.h"
#include "stoker/doctor/environment/search_paths.h"
#include "support/fat_binary_builder.h"
#include "support/temp_dir.h"

namespace stoker::environment {
namespace {

using binaries::Status;
using test::containers;
using test::elf_library;
using test::ptx;
using test::sass;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class EnvironmentTest : public testing::Test {
 protected:
  EnvironmentTest() {
    folder_.write("env/pyvenv.cfg", "include-system-site-packages = false\n");
    variable("VIRTUAL_ENV") = path("env");
    variable("HOME") = folder_.path();
  }

  std::string path(const std::string& name) const { return real_path(folder_.path()) + "/" + name; }
  std::string& variable(const std::string& name) { return variables_[name]; }
  void write(const std::string& name, std::string_view contents) const { folder_.write(name, contents); }
  void install(const std::string& name, std::string_view contents) const {
    write("env/lib/python3.8/site-packages/" + name, contents);
  }

  void install_paddle_for_cuda_10() const {
    install("paddle/version.py", "full_version = '2.2.0'\ncuda_version = '10.2'\ncudnn_version = '7.6.5'\n");
    install("paddle/fluid/core_avx.so", elf_library(containers({sass(75), ptx(75, 65)})));
  }

  void install_torch_for_cuda_12() const {
    install("torch/version.py",
            "__all__ = ['__version__', 'cuda', 'hip']\n__version__ = '2.6.0+cu124'\n"
            "cuda: Optional[str] = '12.4'\nhip: Optional[str] = None\n");
    install("torch/lib/libtorch_cuda.so", elf_library(containers({sass(70), sass(80)})));
    install("nvidia/cudnn/lib/libcudnn.so.9", elf_library("", "libcudnn.so.9"));
  }

  Assessment check(const std::string& gpu, const std::string& driver = "", const std::vector<std::string>& paths = {}) {
    const Variables variables(
        [&](const char* name) { return variables_.contains(name) ? variables_[name].c_str() : nullptr; });
    gpu::Snapshot snapshot{.driver_version = driver};
    if (!gpu.empty()) snapshot.cards = {{.uuid = "GPU-a", .name = gpu}};
    Machine machine = describe_machine(snapshot, {}, "", variables);
    machine.shm_bytes.reset();
    return assess(find_installation(paths, variables, {path("system")}), machine);
  }

 private:
  test::TempDir folder_;
  std::map<std::string, std::string> variables_;
};

TEST_F(EnvironmentTest, FindsTheSystemsOldCudnnBehindAFiveMinuteStart) {
  install_paddle_for_cuda_10();
  test::ImageSpec large = ptx(70, 65);
  large.unpacked_bytes = 556'000'000;
  write("system/libcudnn.so.7", elf_library(containers({sass(75), large}), "libcudnn.so.7"));
  write("system/libcublas.so.10", elf_library("", "libcublas.so.10"));

  const Assessment ampere = check("GeForce RTX 3090", "455.23.05");
  EXPECT_EQ(ampere.status, Status::kJit);
  EXPECT_EQ(ampere.ptx_bytes, 556'010'000U);
  EXPECT_THAT(ampere.problems, ElementsAre(Problem::kCacheTooSmall));
  EXPECT_FALSE(ampere.passes());
  EXPECT_TRUE(check("Tesla T4", "455.23.05").passes());
  variable("CUDA_CACHE_MAXSIZE") = "4294967296";
  EXPECT_THAT(check("GeForce RTX 3090", "455.23.05").problems, IsEmpty());
}

TEST_F(EnvironmentTest, NamesALibraryThatIsNowhere) {
  install_paddle_for_cuda_10();
  EXPECT_EQ(check("T4").installation.missing.at(0).name, "libcudnn.so.7");
}

TEST_F(EnvironmentTest, ADriverTooOldForTheRuntimeIsIncompatible) {
  install_torch_for_cuda_12();
  EXPECT_EQ(check("A100", "525.60.13").status, Status::kNative);
  EXPECT_EQ(check("A100", "470.256.02").libraries.at(0).judgement.reason, binaries::Reason::kDriverTooOldForRuntime);
}

TEST_F(EnvironmentTest, AForwardCompatibilityLibraryCountsExceptOnGeforce) {
  install_torch_for_cuda_12();
  write("compat/libcuda.so.550.54.15", "");
  std::filesystem::create_symlink("libcuda.so.550.54.15", path("compat/libcuda.so.1"));
  variable("LD_LIBRARY_PATH") = path("compat");
  EXPECT_EQ(check("A100", "470.256.02").status, Status::kNative);
  EXPECT_THAT(check("GeForce RTX 3090", "470.256.02").problems, Contains(Problem::kCompatUnsupported));
}

TEST_F(EnvironmentTest, OptionalAndLeftoverLibrariesDoNotDecide) {
  install_torch_for_cuda_12();
  install("torch/lib/libflashattn.so", elf_library(containers({sass(80)})));
  install("nvidia/cu13/lib/libcublas.so.13", elf_library(containers({sass(75)}), "libcublas.so.13"));
  const Assessment result = check("V100");
  EXPECT_EQ(result.status, Status::kNative);
  EXPECT_EQ(result.optional_libraries.size(), 2U);
}

TEST_F(EnvironmentTest, ADamagedLibraryIsUnknownButALinkerScriptIsNothing) {
  install_torch_for_cuda_12();
  install("torch/lib/libgcc_s.so", "/* GNU ld script */");
  EXPECT_EQ(check("A100").status, Status::kNative);
  install("nvidia/cudnn/lib/libcudnn_ops.so.9", elf_library("").substr(0, 70));
  EXPECT_EQ(check("A100").status, Status::kUnknown);
}

TEST_F(EnvironmentTest, FindsTwoCudnns) {
  install_torch_for_cuda_12();
  variable("LD_LIBRARY_PATH") = path("env/lib/python3.8/site-packages/nvidia/cudnn/lib") + ":" + path("other");
  EXPECT_THAT(check("A100").problems, IsEmpty());
  write("other/libcudnn.so.9", "another build");
  EXPECT_EQ(check("A100").installation.clashes.at(0).second, path("other/libcudnn.so.9"));
  install("nvidia_cudnn_cu11-9.1.0.70.dist-info/METADATA", "");
  install("nvidia_cudnn_cu12-9.1.0.70.dist-info/METADATA", "");
  EXPECT_TRUE(check("A100").installation.clashes.at(0).is_overwritten);
}

TEST_F(EnvironmentTest, ACpuBuildIsAProblemOnlyBesideAGpu) {
  install("torch/version.py", "__version__ = '2.6.0+cpu'\ncuda = None\n");
  EXPECT_TRUE(check("").is_cpu_only);
  EXPECT_TRUE(check("").passes());
  EXPECT_THAT(check("A100").problems, ElementsAre(Problem::kCpuOnlyBuild));
  EXPECT_FALSE(check("A100").passes());
}

TEST_F(EnvironmentTest, FindsHarmfulVariables) {
  install_torch_for_cuda_12();
  const auto problems_with = [&](const std::string& name, const std::string& value) {
    variable(name) = value;
    return check("A100").problems;
  };
  EXPECT_THAT(problems_with("CUDA_VISIBLE_DEVICES", ""), ElementsAre(Problem::kNoVisibleDevices));
  EXPECT_THAT(problems_with("CUDA_VISIBLE_DEVICES", "0,1"), ElementsAre(Problem::kBadVisibleDevices));
  EXPECT_THAT(problems_with("CUDA_VISIBLE_DEVICES", "0"), IsEmpty());
  EXPECT_THAT(problems_with("CUDA_CACHE_PATH", path("env/pyvenv.cfg/cache")), ElementsAre(Problem::kCacheUnwritable));
  EXPECT_THAT(problems_with("CUDA_CACHE_DISABLE", "1"), ElementsAre(Problem::kCacheDisabled));
  EXPECT_THAT(problems_with("CUDA_FORCE_PTX_JIT", "1"), Contains(Problem::kPtxForced));
}

TEST_F(EnvironmentTest, ReadsEachFrameworksOwnDescription) {
  install("tensorflow-2.4.1.dist-info/METADATA", "");
  install("tensorflow/python/platform/build_info.py",
          "build_info = collections.OrderedDict([('cuda_version', '11.0'), ('cudnn_version', '8'), "
          "('is_cuda_build', True), ('is_rocm_build', False)])");
  install("paddle/version/__init__.py", "full_version = '3.0.0'\ncuda_version = 'False'\n");
  install("jaxlib/version.py", "_version = \"0.4.30\"\n");
  install("jax_cuda12_plugin/_solver.so", elf_library(containers({sass(80)})));
  std::vector<std::string> found;
  for (const Framework& f : check("A100").installation.frameworks)
    found.push_back(f.title + " " + f.version + " " + f.cuda);
  EXPECT_THAT(found, ElementsAre("TensorFlow 2.4.1 11.0", "PaddlePaddle 3.0.0 ", "JAX 0.4.30 12"));
}

TEST_F(EnvironmentTest, TheFirstCopyOnPythonsPathWins) {
  install_torch_for_cuda_12();
  write("ahead/torch/version.py", "__version__ = '1.7.0'\ncuda = None\n");
  variable("PYTHONPATH") = path("ahead");
  EXPECT_EQ(check("A100").installation.frameworks.at(0).version, "1.7.0");
  EXPECT_EQ(check("A100", "", {path("env")}).installation.frameworks.at(0).version, "2.6.0+cu124");
}

TEST_F(EnvironmentTest, CountsEachFileOfACondaPrefixOnce) {
  write("conda/conda-meta/history", "");
  write("conda/lib/python3.11/site-packages/README.txt", "");
  write("conda/targets/lib/libcublas.so.12.4", elf_library(containers({sass(80)})));
  for (const char* link : {"conda/lib/libcublas.so", "conda/lib/libcublas.so.12"}) {
    std::filesystem::create_symlink("../targets/lib/libcublas.so.12.4", path(link));
  }
  EXPECT_EQ(check("A100", "", {path("conda")}).libraries.size(), 1U);
  EXPECT_THROW(check("A100", "", {path("absent")}), FileError);
}

TEST_F(EnvironmentTest, ReadsTheLinkersConfiguration) {
  write("etc/ld.so.conf.d/cuda.conf", "# CUDA\n/opt/cuda/lib\n/opt/absent\n");
  write("opt/cuda/lib/libcudart.so.12", "");
  EXPECT_THAT(system_library_folders(path("")), ElementsAre(path("opt/cuda/lib")));
}

TEST(GpuModels, AreKnownByNumberOrName) {
  const std::map<std::string, int> known = {{"sm_86", 86},
                                            {"8.6", 86},
                                            {"120", 120},
                                            {"sm_90a", 90},
                                            {"a100", 80},
                                            {"RTX 3090", 86},
                                            {"rtx4090", 89},
                                            {"NVIDIA A100-SXM4-80GB", 80},
                                            {"GTX 1080Ti", 61},
                                            {"RTX A6000", 86},
                                            {"RTX 6000 Ada", 89},
                                            {"Tesla V100-PCIE-32GB", 70},
                                            {"TITAN RTX", 75},
                                            {"RTX 5090", 120},
                                            {"Quadro RTX 4000", 75},
                                            {"NVIDIA H100 80GB HBM3", 90}};
  for (const auto& [name, capability] : known) EXPECT_EQ(capability_of(name), capability) << name;
  for (const char* name : {"", "sm_", "3", "RTX 4000", "MI300X"}) EXPECT_EQ(capability_of(name), std::nullopt) << name;
}

}  // namespace
}  // namespace stoker::environment
