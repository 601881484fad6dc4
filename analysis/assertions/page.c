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
static void add_element(page *p, const char *tag, const char *text) {
    if (!text) {
        return;
    }
    ts_buffer_print(&p->html, "<%s>", tag);
    for (const char *at = ts_plain_text(p->study->arena, text); *at; at++) {
        ts_buffer_print(&p->html, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
    }
    ts_buffer_print(&p->html, "</%s>\n", tag);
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
        add_element(p, "p", site->worst->test);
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
    add_element(&p, "h1", ts_study_headline(study));
    ts_words notes = ts_study_notes(study);
    for (int i = 0; i < notes.count; i++) {
        add_element(&p, "p", notes.items[i]);
    }
    for (ts_concern concern = 0; concern < TS_CONCERN_ANY; concern++) {
        add_concern(&p, concern);
    }
    add_table(&p);
    ts_buffer_print(&p.html, "</body>\n</html>\n");
    return ts_buffer_finish(&p.html, study->arena);
}
