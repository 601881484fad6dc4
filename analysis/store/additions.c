#include "analysis/store/additions.h"

#include "analysis/store/column.h"

#include <sys/stat.h>

/* One object of the new file, while its counterpart in the old file is visited. */
typedef struct copying {
    hid_t target;
    const char *path; /* of the object, with no slash at its end */
    ts_arena *arena;
    const char **failure; /* set to the first thing that cannot be copied */
} copying;

static herr_t check(const copying *with, const char *name, bool copied) {
    if (!copied && !*with->failure) {
        *with->failure = ts_arena_format(with->arena, "%s/%s", with->path, name);
    }
    return copied ? 0 : -1;
}

static bool copy_value(hid_t attribute, const char *name, const copying *with) {
    hid_t stored = H5Aget_type(attribute);
    hid_t type = H5Tcopy(stored);
    hid_t space = H5Aget_space(attribute);
    size_t count = (size_t)ts_max(H5Sget_simple_extent_npoints(space), 1);
    void *value = ts_arena_zeros(with->arena, count, H5Tget_size(type));
    /* A reference is an address in the old file, which would point at anything in the new one. */
    bool copied = H5Tdetect_class(type, H5T_REFERENCE) == 0 && H5Aread(attribute, type, value) >= 0;
    if (copied) {
        hid_t copy = H5Acreate2(with->target, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
        copied = H5Awrite(copy, type, value) >= 0;
        H5Aclose(copy);
        H5Dvlen_reclaim(type, space, H5P_DEFAULT, value);
    }
    H5Sclose(space);
    H5Tclose(type);
    H5Tclose(stored);
    return copied;
}

static herr_t copy_attribute(hid_t source, const char *name, const H5A_info_t *info,
                             void *context) {
    (void)info;
    const copying *with = context;
    if (H5Aexists(with->target, name) > 0) {
        return 0;
    }
    hid_t attribute = H5Aopen(source, name, H5P_DEFAULT);
    bool copied = copy_value(attribute, name, with);
    H5Aclose(attribute);
    return check(with, name, copied);
}

static bool copy_object(hid_t source, const char *name, hid_t target) {
    hid_t options = H5Pcreate(H5P_OBJECT_COPY);
    H5Pset_copy_object(options, H5O_COPY_EXPAND_REFERENCE_FLAG);
    bool copied = H5Ocopy(source, name, target, name, options, H5P_DEFAULT) >= 0;
    H5Pclose(options);
    return copied;
}

/* A soft or an external link is copied as a link, and is never followed. */
static bool copy_link(hid_t source, const char *name, const H5L_info_t *info, const copying *with) {
    char *value = TS_ZEROS(with->arena, char, info->u.val_size + 1);
    const char *file;
    const char *object;
    if (H5Lget_val(source, name, value, info->u.val_size, H5P_DEFAULT) < 0) {
        return false;
    }
    if (info->type == H5L_TYPE_SOFT) {
        return H5Lcreate_soft(value, with->target, name, H5P_DEFAULT, H5P_DEFAULT) >= 0;
    }
    return H5Lunpack_elink_val(value, info->u.val_size, NULL, &file, &object) >= 0 &&
           H5Lcreate_external(file, object, with->target, name, H5P_DEFAULT, H5P_DEFAULT) >= 0;
}

static bool copy_additions_to(hid_t source, copying *with);

static herr_t copy_member(hid_t source, const char *name, const H5L_info_t *info, void *context) {
    const copying *with = context;
    if (H5Lexists(with->target, name, H5P_DEFAULT) <= 0) {
        return check(with, name,
                     info->type == H5L_TYPE_HARD ? copy_object(source, name, with->target)
                                                 : copy_link(source, name, info, with));
    }
    hid_t old = H5Oopen(source, name, H5P_DEFAULT);
    copying inner = {H5Oopen(with->target, name, H5P_DEFAULT),
                     ts_arena_format(with->arena, "%s/%s", with->path, name), with->arena,
                     with->failure};
    bool copied = copy_additions_to(old, &inner);
    H5Oclose(inner.target);
    H5Oclose(old);
    return check(with, name, copied);
}

static bool copy_additions_to(hid_t source, copying *with) {
    return H5Aiterate2(source, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_attribute, with) >= 0 &&
           (H5Iget_type(source) == H5I_DATASET ||
            H5Literate(source, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_member, with) >= 0);
}

bool ts_keep_additions(const char *old_path, hid_t new_file, ts_error *error) {
    struct stat status;
    if (stat(old_path, &status) != 0 || status.st_size == 0) {
        return true;
    }
    ts_arena arena = {0};
    const char *failure = NULL;
    hid_t access = ts_h5_start();
    hid_t old_file = H5Fopen(old_path, H5F_ACC_RDONLY, access);
    bool kept = copy_additions_to(old_file, &(copying){new_file, "", &arena, &failure}) ||
                ts_fail(error, TS_SYSTEM,
                        "cannot carry %s of %s over to the extended run; free some disk space, or "
                        "move that to another file",
                        failure ? failure : "the contents", old_path);
    H5Fclose(old_file);
    H5Pclose(access);
    ts_arena_free(&arena);
    return kept;
}
