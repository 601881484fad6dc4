#include "analysis/assertions/page.h"

#include "analysis/assertions/answer.h"
#include "analysis/report/report.h"
#include "analysis/summary/phrase.h"

#include <string.h>

typedef struct page {
    const ts_study *study;
    ts_buffer html;
} page;

/* Whatever the text holds, it stays text. */
static void add_text(page *p, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ts_buffer_print(&p->html, strchr("<>&", text[i]) ? "&#%d;" : "%c", text[i]);
    }
}

static void add_element(page *p, const char *tag, const char *text) {
    if (text) {
        const char *plain = ts_plain_text(p->study->arena, text);
        ts_buffer_print(&p->html, "<%s>", tag);
        add_text(p, plain, strlen(plain));
        ts_buffer_print(&p->html, "</%s>\n", tag);
    }
}

/* Our sentences put code between backticks. */
static void add_note(page *p, const char *note) {
    const char *at = ts_plain_text(p->study->arena, note);
    ts_buffer_print(&p->html, "<p class=\"quiet\">");
    for (const char *open, *close; (open = strchr(at, '`')) && (close = strchr(open + 1, '`'));
         at = close + 1) {
        add_text(p, at, (size_t)(open - at));
        ts_buffer_print(&p->html, "<code>");
        add_text(p, open + 1, (size_t)(close - open - 1));
        ts_buffer_print(&p->html, "</code>");
    }
    add_text(p, at, strlen(at));
    ts_buffer_print(&p->html, "</p>\n");
}

static void add_headline(page *p) {
    const char *headline = ts_study_headline(p->study);
    size_t first = strcspn(headline, ".");
    add_element(p, "h1", ts_arena_copy_text(p->study->arena, headline, first));
    add_element(p, "p", headline + first + strlen(". "));
}

static void add_concern(page *p, ts_concern concern) {
    ts_arena *arena = p->study->arena;
    ts_sites sites = ts_study_sites(p->study, concern);
    add_element(p, "h2", sites.count > 0 ? ts_concern_headings[concern] : NULL);
    add_element(p, "p",
                sites.count > 0 && concern == TS_CONCERN_ADVICE ? ts_study_promise(p->study)
                                                                : NULL);
    for (int i = 0; i < sites.count; i++) {
        const ts_site *site = &sites.items[i];
        ts_buffer_print(&p->html, "<div class=\"alarm%s\">\n",
                        concern <= TS_CONCERN_BROKEN ? " grave" : "");
        add_element(p, "b", ts_show_line(site->worst, arena));
        add_element(p, "span", ts_site_finding(p->study, site, concern));
        add_element(p, "small", site->worst->test);
        add_element(p, "pre", ts_site_replay(p->study, site, concern));
        ts_buffer_print(&p->html, "</div>\n");
    }
}

static void add_table(page *p) {
    ts_arena *arena = p->study->arena;
    add_element(p, "h2", ts_concern_headings[TS_CONCERN_ANY]);
    ts_buffer_print(&p->html, "<table><tr>");
    for (const char *at = ts_audit_headings; *at; at += *at == '|') {
        add_element(p, "th", ts_arena_copy_text(arena, at, strcspn(at, "|")));
        at += strcspn(at, "|");
    }
    ts_sites sites = ts_study_sites(p->study, TS_CONCERN_ANY);
    for (int i = 0; i < sites.count; i++) {
        const char *cells[TS_AUDIT_COLUMNS];
        ts_audit_row(&sites.items[i], arena, cells);
        ts_buffer_print(&p->html, "</tr><tr>");
        for (int column = 0; column < TS_AUDIT_COLUMNS; column++) {
            add_element(p, "td", cells[column]);
        }
    }
    ts_buffer_print(&p->html, "</tr></table>\n");
}

const char *ts_study_page(const ts_study *study) {
    page p = {study};
    ts_buffer_print(&p.html, "%s<body>\n", ts_report_head(study->arena));
    add_headline(&p);
    ts_words notes = ts_study_notes(study);
    for (int i = 0; i < notes.count; i++) {
        add_note(&p, notes.items[i]);
    }
    for (ts_concern concern = 0; concern < TS_CONCERN_ANY; concern++) {
        add_concern(&p, concern);
    }
    add_table(&p);
    ts_buffer_print(&p.html, "</body>\n</html>\n");
    return ts_buffer_finish(&p.html, study->arena);
}
