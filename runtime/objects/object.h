/* object.h - the objects of code that runs without Python: boxed numbers, strings, lists, dicts, instances.
 *
 * Generated code reads and writes them in place, as it does CPython's under `@jit`. They are counted, and lie
 * on a heap that belongs to one call. That goes as a whole, so neither an error nor a cycle leaks past it. */
#ifndef AF_OBJECTS_OBJECT_H
#define AF_OBJECTS_OBJECT_H

#include "runtime.h"

typedef enum {
    /* AfNumberObject */
    AF_IS_NONE,
    AF_IS_UNBOUND,
    AF_IS_BOOL,
    AF_IS_INT, /* variety: 1 if it is 2^63 or more, and so unsigned */
    AF_IS_FLOAT,
    AF_IS_COMPLEX,
    AF_IS_NUMPY, /* variety: AF_DTYPE_CODE */

    AF_IS_TEXT,
    AF_IS_LIST,    /* variety: 1 for a deque */
    AF_IS_DICT,    /* variety: an AfDictVariety, and above that the number of a factory */
    AF_IS_SET,     /* variety: 1 if it is frozen */
    AF_IS_ARRAY,   /* variety: AF_DTYPE_CODE, and above that its rank and whether it is writable */
    AF_IS_TWISTER, /* variety: 1 in an image if it is to get a fresh seed */

    /* AfRecord */
    AF_IS_TUPLE,    /* variety: the number of a named tuple's class, or 0 */
    AF_IS_INSTANCE, /* variety: the number of its class. Attributes that are not set are NULL */
    AF_IS_CELL,
    AF_IS_RANGE,    /* Items: start, stop, step */
    AF_IS_FUNCTION, /* variety: the number of its code. Items: cells, defaults */
    AF_IS_VIEW,     /* variety: an AfDictPart. Items: dict */
    AF_IS_CURSOR,   /* the same, for a loop. Items: dict or deque, its size at the start */
    AF_IS_OPAQUE,   /* a module, a class, ... Items: its repr and its str, or None where those vary */
} AfObjectKind;

typedef enum { AF_PLAIN_DICT, AF_DEFAULT_DICT, AF_COUNTER_DICT } AfDictVariety;
typedef enum { AF_KEYS, AF_VALUES, AF_ENTRIES, AF_DEQUE_ITEMS } AfDictPart;

#define AF_DTYPE_CODE(letter, bytes) ((uint32_t)(letter) << 8 | (uint32_t)(bytes))

/* Generated code takes the kind and the variety together for the object's class. */
#define AF_CLASS_WORD(kind, variety) ((int64_t)(variety) << 32 | (kind))

typedef struct {
    int64_t count; /* negative for a constant, which is never written to */
    uint32_t kind, variety;
} AfObject;

typedef struct {
    AfObject head;
    union { /* widened, if it is one of NumPy's */
        int64_t whole;
        double real;
    };
    double imag;
} AfNumberObject;

typedef struct {
    AfObject head;
    int64_t size, room;
    uint32_t codes[];
} AfString;

typedef struct {
    AfObject head;
    int64_t size;
    AfObject **items; /* somewhere in the block, so that the first can go cheaply */
    AfObject **block;
    int64_t room;
} AfList;

typedef struct {
    AfObject head;
    int64_t size;
    AfObject *items[];
} AfRecord;

typedef struct {
    AfObject *key, *value; /* NULL once it has been removed */
    uint64_t hash;
} AfDictEntry;

/* A set is a dict whose values are None. */
typedef struct {
    AfObject head;
    int64_t size, filled; /* entries without those that were removed, and with them */
    AfDictEntry *entries; /* in the order of insertion */
    uint32_t *table;      /* twice the room: 1 + the number of an entry, or 0 */
    int64_t room, used_slots;
} AfDict;

typedef struct {
    AfObject head;
    int64_t rank;
    AfBuffer *owner;
    char *data;
    int64_t identity;
    int64_t axes[]; /* the extents, and then the strides */
} AfArrayObject;

/* A class is described by a tuple of its name, its fields' names, and these bits. */
enum {
    AF_SHOWS_FIELDS = 1,
    AF_EQUAL_BY_FIELDS = 2,
    AF_ORDERED_BY_FIELDS = 4,
    AF_HASHED_BY_FIELDS = 8,
    AF_EQUAL_BY_IDENTITY = 16,
    AF_IS_ERROR = 32,
    AF_SHOWS_ARGUMENTS = 64,
    AF_IS_KEY_ERROR = 128,
    AF_IS_EXIT = 256,
};

/* The first fields of an exception. It has arguments only if they are known to be Python's, and a message
 * only if it comes from this runtime. */
enum { AF_ERROR_ARGUMENTS, AF_ERROR_SITE, AF_ERROR_MESSAGE };

/* Those that the runtime throws where Python would. The others are its own limits, and end the call. */
#define AF_CATCHABLE_ERRORS "ValueError", "KeyError", "IndexError", "TypeError"

/* --- The image: the constants of a product, as words ---
 *
 * After an AfImageHeader, each object has its class word, a number of words,
 * and those. They are a number's own, a string's codes, an array's rank, extents and elements, a twister's
 * state, or the numbers of other objects, where -1 is none. */

typedef struct {
    uint32_t first;       /* it lasts until the next one's */
    uint32_t traits;      /* AF_CHAR_ bits */
    int32_t upper, lower; /* what to add */
} AfCharacterRun;

enum {
    AF_CHAR_PRINTABLE = 1,
    AF_CHAR_SPACE = 2,
    AF_CHAR_ALPHA = 4,
    AF_CHAR_DECIMAL = 8,
    AF_CHAR_DIGIT = 16,
    AF_CHAR_NUMERIC = 32,
    AF_CHAR_UPPER = 64,
    AF_CHAR_LOWER = 128,
    AF_CHAR_TITLE = 256,
    AF_CHAR_LINE_BREAK = 512,
    AF_CHAR_ODD_UPPER = 1024, /* the change takes more than an addition */
    AF_CHAR_ODD_LOWER = 2048,
};

typedef struct {
    int64_t nobjects, nruns;
    int64_t classes, arguments; /* the numbers of the tuple of classes, and of sys.argv or -1 */

    /* What depends on the version of NumPy, for float16, float32 and float64 in turn: the powers of ten from
     * which a scalar and an array are shown with exponents. */
    int64_t scalar_limits[3], array_limits[3];
    int64_t summary_has_shape; /* in its repr */
} AfImageHeader;

/* --- The heap --- */

enum { AF_SIZE_CLASSES = 16, AF_MESSAGE_BYTES = 512 };

/* As numpy.set_printoptions has them. */
typedef struct {
    int64_t precision, threshold, edge, line_width, suppresses;
} AfPrintOptions;

#define AF_USUAL_PRINT_OPTIONS \
    { \
        8, 1000, 3, 75, false \
    }

typedef struct AfHeap {
    AfCall *call;
    const AfImageHeader *image;
    const AfCharacterRun *characters;
    AfObject **constants;
    bool is_program;

    void *spare[AF_SIZE_CLASSES]; /* lists of free pieces, by their size in steps of 16 bytes */
    char *next, *end;             /* what is left of the latest chunk */
    size_t chunk_bytes;
    struct AfLargeBlock *blocks;

    uint32_t *codes; /* text that is being put together */
    int64_t ncodes, room;
    const struct AfVisit *visits; /* the containers that are being shown or compared */

    AfPrintOptions printing;

    void *escape; /* a jmp_buf, while an operation runs */

    /* What has been thrown. */
    const char *error, *format; /* the name of its class, unless the site says that; and of the message */
    AfObject *argument;         /* if it has the same one in Python */
    int64_t site;               /* if it is not where the code leaves */
    bool is_exit;
    int exit_status;
    char message[AF_MESSAGE_BYTES];
} AfHeap;

/* --- heap.c --- */

void af_heap_close(AfHeap *h);
void af_heap_free(AfCall *call, AfObject *dead);

/* --- image.c --- */

/* Makes the objects of an image on a heap, which gets `constants` for its table of them. Returns false if
 * memory runs out. */
bool af_read_image(AfHeap *h, const AfImageHeader *image, AfObject **constants, char *const *arguments);

/* --- access.c: the primitives of ir/object.def. They fail with NULL or -1, and an error in the heap --- */

AfObject *af_heap_box_int(AfCall *call, int64_t site, int64_t number);
AfObject *af_heap_box_float(AfCall *call, int64_t site, double number);
AfObject *af_heap_box_character(AfCall *call, int64_t site, uint32_t code);
AfObject *af_heap_box_words(AfCall *call, int64_t site, const int64_t *pack);
AfObject *af_heap_lookup(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t number,
                         AfObject *otherwise);
int64_t af_heap_has_key(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t number);
int64_t af_heap_set_item(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t key_number,
                         AfObject *value, int64_t value_number);
int64_t af_heap_same_text(AfCall *call, int64_t site, AfString *a, AfString *b);
int64_t af_heap_append(AfCall *call, int64_t site, AfObject *container, AfObject *item);
AfObject *af_heap_append_text(AfCall *call, int64_t site, AfString *text, AfString *tail);
int64_t af_heap_put_number(AfCall *call, AfObject **slot, int64_t kind, int64_t bits);

/* The pack holds the number of a row of operations.def, and then its arguments, with NULL for one that is
 * left out. */
AfObject *af_heap_operate(AfCall *call, int64_t site, const int64_t *pack);

#endif
