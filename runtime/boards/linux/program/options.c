/* The command line, in the words of `onnx2rv run`. */
#include "link/board.h"
#include "program.h"

struct options options;

/* The value of `--name VALUE` or `--name=VALUE`, or null if the argument is another. */
static const char* value_of(const char* name, char*** argument) {
  const char* const rest = after_prefix(**argument, name);
  if (!rest || (*rest != 0 && *rest != '=')) return NULL;
  const char* const value = *rest == '=' ? rest + 1 : *++*argument;
  if (!value || *value == 0) fail_usage("%s needs a value", name);
  return value;
}

static int64_t whole_count(const char* text) {
  const int64_t count = parse_count(&text);
  return *text == 0 ? count : NONE;
}

static void set_size(const char* argument) {
  for (int index = 0; index < model.dim_count; ++index) {
    const struct dim* const dim = &model.dims[index];
    const char* const rest = after_prefix(argument, dim->name);
    if (!rest || *rest != '=') continue;
    const int64_t size = options.sizes[index] = whole_count(rest + 1);
    if (size == NONE) fail_usage("--dim %s: write it as NAME=N", argument);
    if (size < dim->low || size > dim->high)
      fail("--dim %s: this program was compiled for %l..%l; compile it with a wider range", argument, dim->low,
           dim->high);
    return;
  }
  fail_usage("--dim %s: that is not a size which this program chooses at run time", argument);
}

static const char* input_names(void) {
  struct buffer names = {0};
  for (int index = 0; index < model.input_count; ++index)
    append(&names, index > 0 ? ", %s" : "%s", model.inputs[index].label);
  return names.bytes ? names.bytes : "none";
}

/* Returns whether the argument was NAME=FILE. Either may hold a '=' too, and the longest name wins. */
static int assign_by_name(const char* argument) {
  const char* file = NULL;
  int input = NONE;
  for (int index = 0; index < model.input_count; ++index) {
    const char* const rest = after_prefix(argument, model.inputs[index].name);
    if (rest && *rest == '=' && (!file || rest >= file)) file = rest + 1, input = index;
  }
  if (file) {
    if (options.files[input]) fail("--input: \"%s\" is given twice", model.inputs[input].label);
    options.files[input] = file;
    return 1;
  }
  const char* next = argument;
  while (*next != 0 && *next != '=') ++next;
  if (*next == '=' && !file_exists(argument))
    fail("--input %s: the model has no such input; its inputs are %s", argument, input_names());
  return 0;
}

/* State takes a file without a name only when every input has one. */
static void assign_in_order(const char** files, int count) {
  int open = 0, open_states = 0;
  for (int index = 0; index < model.input_count; ++index) {
    if (!options.files[index]) ++open, open_states += model.inputs[index].is_state;
  }
  const int skips_state = count < open;
  if (count > (skips_state ? open - open_states : open)) {
    fail("there are %d input files, but the model takes %s; name each as NAME=FILE", model.input_count - open + count,
         input_names());
  }
  for (int index = 0, next = 0; next < count; ++index) {
    if (!options.files[index] && !(skips_state && model.inputs[index].is_state)) options.files[index] = files[next++];
  }
}

__attribute__((noreturn)) static void print_version(void) {
  struct buffer text = {0};
  append(&text, "onnx2rv %s\n", model.version);
  print(&text);
  board_exit(0);
}

void parse_options(int count, char** arguments) {
  options.program = count > 0 ? *arguments++ : "model";
  options.files = allocate(model.input_count * sizeof *options.files);
  options.sizes = allocate(model.dim_count * sizeof *options.sizes);
  for (int index = 0; index < model.dim_count; ++index) options.sizes[index] = NONE;
  for (char** next = arguments; *next; ++next) {
    options.json |= same_text(*next, "--json");
    if (same_text(*next, "--help") || same_text(*next, "-h")) print_help(), board_exit(0);
    if (same_text(*next, "--version")) print_version();
  }

  const char** const unnamed = allocate(count * sizeof *unnamed);
  int unnamed_count = 0, only_files = 0;
  for (char** next = arguments; *next; ++next) {
    const char* value = *next;
    if (only_files || *value != '-' || (value = value_of("--input", &next)) || (value = value_of("-i", &next))) {
      options.has_files = 1;
      if (!assign_by_name(value)) unnamed[unnamed_count++] = value;
    } else if ((value = value_of("--output-dir", &next))) {
      options.output_folder = value;
    } else if ((value = value_of("--repeat", &next))) {
      options.repeat = whole_count(value);
      if (options.repeat < 1) fail_usage("--repeat %s: give a whole number, from 1", value);
    } else if ((value = value_of("--dim", &next))) {
      set_size(value);
    } else if (same_text(*next, "--time")) {
      options.time = 1;
    } else if (same_text(*next, "--")) {
      only_files = 1;
    } else if (!same_text(*next, "--json")) {
      fail_usage("there is no option %s", *next);
    }
  }
  assign_in_order(unnamed, unnamed_count);
}
