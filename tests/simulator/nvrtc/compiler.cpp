#include "nvrtc/compiler.h"

#include "core/call.h"
#include "nvrtc/translate.h"

#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace sim {
namespace {

const char* const flags[] = {"-std=c++17",
                             "-O1",
                             "-pipe",
                             "-shared",
                             "-fPIC",
                             "-nostdinc",
                             "-nostdlib",
                             "-s",
                             "-w",
                             "-fvisibility=hidden",
                             "-fno-gnu-unique",
                             "-fno-exceptions",
                             "-fno-rtti",
                             "-fno-threadsafe-statics",
                             "-fno-asynchronous-unwind-tables",
                             "-fno-stack-protector",
                             "-fno-strict-aliasing",
                             "-fno-math-errno",
                             "-fwrapv",
                             "-fsigned-char",
                             "-fmax-errors=5",
                             "-fsanitize=alignment,bounds",
                             "-fno-sanitize-recover=all",
                             "-Wl,-z,defs"};

// Without LD_PRELOAD, which may hold a sanitizer's runtime.
std::vector<char*> compiler_environment() {
    std::vector<char*> variables;
    for (char** variable = environ; *variable; ++variable)
        if (std::strncmp(*variable, "LD_PRELOAD=", 11) != 0)
            variables.push_back(*variable);
    variables.push_back(nullptr);
    return variables;
}

bool run_in(const fs::path& folder, std::vector<std::string> command) {
    std::vector<char*> arguments;
    for (std::string& argument : command)
        arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT, 0600);
    pid_t child;
    const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(),
                                  compiler_environment().data());
    posix_spawn_file_actions_destroy(&actions);
    int status = -1;
    return !error && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

std::vector<std::string> command_line(int architecture,
                                      const std::vector<std::string>& definitions) {
    std::vector<std::string> command{SIMULATOR_COMPILER};
    command.insert(command.end(), std::begin(flags), std::end(flags));
    // A GPU fuses multiplications with additions too.
    if (__builtin_cpu_supports("fma"))
        command.insert(command.end(), {"-mfma", "-ffp-contract=fast", "-fexpensive-optimizations"});
    command.insert(command.end(), definitions.begin(), definitions.end());
    command.insert(command.end(), {text("-D__CUDA_ARCH__=", architecture * 10), "-include",
                                   build_folder() / "device/simt.h", "-I.", "-xc++", "program.cu",
                                   "-o", "program.so", "-lm", "-lc", "-lgcc"});
    return command;
}

} // namespace

std::string Sources::json() const {
    std::string header_list, option_list;
    for (const auto& [header, content] : headers)
        header_list +=
            text(header_list.empty() ? "" : ",", json_string(header), ':', json_string(content));
    for (const std::string& option : options)
        option_list += text(option_list.empty() ? "" : ",", json_string(option));
    return text(R"({"name":)", json_string(name), R"(,"source":)", json_string(main),
                R"(,"headers":{)", header_list, R"(},"options":[)", option_list, "]}");
}

Compilation compile(const Sources& sources, int architecture,
                    const std::vector<std::string>& definitions) {
    Compilation result;
    std::map<fs::path, std::string> files{{"program.cu", translate(sources.main, result.kernels)}};
    for (const auto& [name, content] : sources.headers)
        files[name] = fs::path(name).filename() == "ptx.cuh"
                          ? text("#include ", build_folder() / "device/ptx.cuh", '\n')
                          : translate(content, result.kernels);

    Cubin cubin;
    cubin.architecture = architecture;
    digest(sources.json()).copy(cubin.digest, sizeof cubin.digest);
    if (fs::exists(cubin.shared_object())) {
        result.cubin = cubin;
        return result;
    }

    const fs::path folder = private_sibling(cubin.shared_object());
    for (const auto& [name, content] : files) {
        fs::create_directories((folder / name).parent_path());
        std::ofstream(folder / name) << content;
    }
    if (run_in(folder, command_line(architecture, definitions))) {
        fs::rename(folder / "program.so", cubin.shared_object());
        result.cubin = cubin;
    } else {
        result.log = text(SIMULATOR_COMPILER " failed:\n", std::ifstream(folder / "log").rdbuf());
    }
    fs::remove_all(folder);
    return result;
}

} // namespace sim
