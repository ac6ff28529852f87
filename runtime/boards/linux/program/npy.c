/* NumPy's .npy format, versions 1 to 3. */
#include "program.h"

#define MAGIC "\x93NUMPY"
#define SAVE_AGAIN "save the array again with numpy.save"

/* NONE where no memory could hold so many. */
int64_t element_count(const struct shape* shape) {
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank; ++axis) {
    const int64_t extent = shape->extents[axis];
    if (extent == 0) return 0;
    count = count == NONE || extent > (int64_t)(SIZE_MAX / 16) / count ? NONE : count * extent;
  }
  return count;
}

static const char* past_spaces(const char* text) {
  while (*text == ' ' || *text == '\t' || *text == '\n' || *text == '\r') ++text;
  return text;
}

static int is_quote(char character) { return character == '\'' || character == '"'; }

/* The text after `'key':` in the header's dictionary. */
static const char* field(const char* header, const char* key, const char* path) {
  for (; *header != 0; ++header) {
    const char* const rest = is_quote(*header) ? after_prefix(header + 1, key) : NULL;
    if (rest && is_quote(*rest) && *past_spaces(rest + 1) == ':') return past_spaces(past_spaces(rest + 1) + 1);
  }
  fail("%s: its .npy header has no %s; " SAVE_AGAIN, path, key);
}

/* Returns whether the elements are big-endian. */
static int parse_type(struct element_type* type, const char* text, const char* path) {
  if (!is_quote(*text++))
    fail("%s: its elements are records; convert them with numpy.lib.recfunctions.structured_to_unstructured", path);
  const int big_endian = *text == '>';
  if (*text == '<' || *text == '>' || *text == '|' || *text == '=') ++text;
  const char kind = *text;
  const char* end = text + (kind != 0);
  const int64_t bytes = parse_count(&end);
  const int is_wide = bytes == 2 || bytes == 4 || bytes == 8;
  const int is_integer = kind == 'i' || kind == 'u';
  if (!is_quote(*end) || !(bytes == 1 ? is_integer || kind == 'b' : is_wide && (is_integer || kind == 'f'))) {
    char code[16] = {0};
    for (size_t index = 0; index + 1 < sizeof code && text[index] > '\'' && text[index] <= 'z'; ++index)
      code[index] = text[index];
    fail("%s: its elements are of NumPy type '%s', not plain numbers; convert the array with .astype(numpy.float32)",
         path, code);
  }
  *type = (struct element_type){kind, (uint8_t)bytes};
  return big_endian;
}

static void parse_shape(struct shape* shape, const char* text, const char* path) {
  shape->rank = 0;
  for (int is_sound = *text++ == '('; is_sound;) {
    /* Python 2 wrote long integers with an L. */
    while (*(text = past_spaces(text)) == ',' || *text == 'L') ++text;
    if (*text == ')') return;
    if (shape->rank == MOST_AXES) fail("%s: it has more than the limit of %d axes; reshape the array", path, MOST_AXES);
    is_sound = (shape->extents[shape->rank++] = parse_count(&text)) != NONE;
  }
  fail("%s: the shape in its .npy header is not a list of numbers; " SAVE_AGAIN, path);
}

static void swap_bytes(struct array* array) {
  char* const end = array->data.bytes + array->data.size;
  for (char* element = array->data.bytes; element != end; element += array->type.bytes) {
    for (char *low = element, *high = element + array->type.bytes - 1; low < high; ++low, --high) {
      const char held = *low;
      *low = *high;
      *high = held;
    }
  }
}

static void from_fortran_order(struct array* array) {
  const struct shape* const shape = &array->shape;
  const size_t width = array->type.bytes;
  size_t strides[MOST_AXES], position[MOST_AXES];
  for (int axis = shape->rank; axis-- > 0; position[axis] = 0)
    strides[axis] = axis + 1 == shape->rank ? width : strides[axis + 1] * (size_t)shape->extents[axis + 1];
  struct buffer ordered = {0};
  char* target = extend(&ordered, array->data.size);
  /* An odometer whose first wheel turns fastest, as the file's first axis does. */
  for (size_t source = 0; source < ordered.size; source += width) {
    copy_bytes(target, array->data.bytes + source, width);
    for (int axis = 0; axis < shape->rank; ++axis) {
      target += strides[axis];
      if (++position[axis] < (size_t)shape->extents[axis]) break;
      target -= strides[axis] * position[axis];
      position[axis] = 0;
    }
  }
  release(&array->data);
  array->data = ordered;
}

static const char* read_header(long file, const char* path) {
  struct buffer start = {0}, header = {0};
  const size_t got = read_into(&start, file, 10, path);
  if (got == 0) fail("%s: it is empty; " SAVE_AGAIN, path);
  if (!after_prefix(start.bytes, MAGIC)) {
    fail("%s: it is not in the .npy format, which alone this program reads; save %s with numpy.save", path,
         after_prefix(start.bytes, "PK") ? "each array of a .npz" : "the data");
  }
  const int version = (uint8_t)start.bytes[6];
  if (got > 6 && (version < 1 || version > 3))
    fail("%s: it is in version %d of the .npy format, and this program reads 1 to 3; " SAVE_AGAIN, path, version);
  if (version > 1) read_into(&start, file, 2, path);
  const uint32_t length = ((const uint32_t*)start.bytes)[2];
  if (start.size < (version > 1 ? 12 : 10) || read_into(&header, file, length, path) < length)
    fail("%s: it is cut short in its .npy header; " SAVE_AGAIN, path);
  return header.bytes ? header.bytes : "";
}

void read_npy(struct array* array, const char* path) {
  const long file = open_to_read(path);
  const char* const header = read_header(file, path);
  const int big_endian = parse_type(&array->type, field(header, "descr", path), path);
  parse_shape(&array->shape, field(header, "shape", path), path);
  const char* const order = field(header, "fortran_order", path);
  if (!after_prefix(order, "True") && !after_prefix(order, "False"))
    fail("%s: the fortran_order in its .npy header is neither True nor False; " SAVE_AGAIN, path);
  const int64_t count = element_count(&array->shape);
  if (count == NONE) fail("%s: its shape %S is larger than any memory; " SAVE_AGAIN, path, &array->shape);
  const size_t needed = (size_t)count * array->type.bytes;
  const size_t got = read_into(&array->data, file, needed + 1, path);
  if (got < needed) {
    fail("%s: it is cut short, with %u of the %u bytes that the shape %S takes; " SAVE_AGAIN, path, (uint64_t)got,
         (uint64_t)needed, &array->shape);
  }
  if (got > needed) fail("%s: it holds more than the shape %S takes; " SAVE_AGAIN, path, &array->shape);
  system_call(SYS_CLOSE, file, 0, 0, 0, 0);
  if (big_endian) swap_bytes(array);
  if (*order == 'T') from_fortran_order(array);
}

void write_npy(const struct array* array, const char* path) {
  enum { PREAMBLE_BYTES = 10, DATA_ALIGNMENT = 64 };
  const char kind[] = {array->type.bytes == 1 ? '|' : '<', array->type.kind, 0};
  struct buffer header = {0};
  copy_bytes(extend(&header, PREAMBLE_BYTES), MAGIC "\1", sizeof MAGIC);
  append(&header, "{'descr': '%s%d', 'fortran_order': False, 'shape': (", kind, array->type.bytes);
  for (int axis = 0; axis < array->shape.rank; ++axis)
    append(&header, axis > 0 ? ", %l" : "%l", array->shape.extents[axis]);
  append(&header, array->shape.rank == 1 ? ",), }" : "), }");
  while ((header.size + 1) % DATA_ALIGNMENT != 0) append(&header, " ");
  append(&header, "\n");
  ((uint16_t*)header.bytes)[4] = (uint16_t)(header.size - PREAMBLE_BYTES);
  write_file(path, &header, &array->data);
  release(&header);
}
