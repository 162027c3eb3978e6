/* Options in the order of the wire. The library's parser decodes those that it acts on; those for
 * routers and repairers are decoded here. */
#include "listing.h"
#include "output.h"
#include "wire/catch_up.h"
#include "wire/facts.h"
#include "wire/scale.h"

static const char *const option_names[PGM_OPT_MASK + 1] = {
    [PGM_OPT_FRAGMENT] = "FRAGMENT",
    [PGM_OPT_NAK_LIST] = "NAK_LIST",
    [PGM_OPT_JOIN] = "JOIN",
    [PGM_OPT_NAK_BO_IVL] = "NAK_BO_IVL",
    [PGM_OPT_NAK_BO_RNG] = "NAK_BO_RNG",
    [PGM_OPT_REDIRECT] = "REDIRECT",
    [PGM_OPT_PARITY_PRM] = "PARITY_PRM",
    [PGM_OPT_PARITY_GRP] = "PARITY_GRP",
    [PGM_OPT_CURR_TGSIZE] = "CURR_TGSIZE",
    [PGM_OPT_NBR_UNREACH] = "NBR_UNREACH",
    [PGM_OPT_PATH_NLA] = "PATH_NLA",
    [PGM_OPT_SYN] = "SYN",
    [PGM_OPT_FIN] = "FIN",
    [PGM_OPT_RST] = "RST",
    [PGM_OPT_CR] = "CR",
    [PGM_OPT_CRQST] = "CRQST",
    [PGM_OPT_PGMCC_DATA] = "PGMCC_DATA",
    [PGM_OPT_PGMCC_FEEDBACK] = "PGMCC_FEEDBACK",
    [PGM_OPT_SESSION] = "SESSION",
    [PGM_OPT_RECEIVER] = "RECEIVER",
    [PGM_OPT_PROGRESS] = "PROGRESS",
    [PGM_OPT_SUBSCRIBE] = "SUBSCRIBE",
    [PGM_OPT_PAD] = "PAD",
    [PGM_OPT_CODED_BUNDLE] = "CODED_BUNDLE",
    [PGM_OPT_TIMING] = "TIMING",
    [PGM_OPT_ECHO] = "ECHO",
    [PGM_OPT_TALLY] = "TALLY",
    [PGM_OPT_INTAKE] = "INTAKE",
    [PGM_OPT_SENT] = "SENT",
    [PGM_OPT_CLOCK] = "CLOCK",
    [PGM_OPT_FACTS] = "FACTS",
    [PGM_OPT_POSITIONS] = "POSITIONS",
    [PGM_OPT_ROUTE] = "ROUTE",
    [PGM_OPT_RESUME] = "RESUME",
    [PGM_OPT_CATCH_UP] = "CATCH_UP",
    [PGM_OPT_PARITY_OFFER] = "PARITY_OFFER",
    [PGM_OPT_PACE] = "PACE",
    [PGM_OPT_DELIVERY] = "DELIVERY",
    [PGM_OPT_INVALID] = "INVALID",
};

static void print_timing(const pgm_timing *timing)
{
    output_number("clock_us", timing->clock_us);
    output_number("wall_ms", timing->wall_ms);
    output_number("repair_us", timing->repair_us);
    output_number("reach_ms", timing->reach_ms);
    output_number("beat_ms", timing->beat_ms);
    output_flag("asks_anyone", timing->flags & PGM_TIMING_ASKS_ANYONE);
    output_flag("asks_far", timing->flags & PGM_TIMING_ASKS_FAR);
    output_flag("asks_witness", timing->flags & PGM_TIMING_ASKS_WITNESS);
    output_flag("last_call", timing->flags & PGM_TIMING_LAST_CALL);
    output_flag("stays", timing->flags & PGM_TIMING_STAYS);
}

static void print_session(const pgm_session *session)
{
    output_number("nonce", session->nonce);
    output_number("age_ms", session->age_ms);
    output_number("first_sqn", session->first_sqn);
    output_number("ambient_ms", session->ambient_ms);
    output_number("crowd", session->crowd);
    output_real("duplicates", session->duplicates / 16.0);
    output_flag("flow", session->flags & PGM_SESSION_FLOW);
    output_flag("wrapped", session->flags & PGM_SESSION_WRAPPED);
    output_flag("spreading", session->flags & PGM_SESSION_SPREADING);
}

static void print_tally(uint32_t sent, uint8_t flags)
{
    output_number("sent", sent);
    output_flag("limits_flight", flags & PGM_TALLY_LIMITS_FLIGHT);
    if (flags >> PGM_TALLY_CROWD_SHIFT)
        output_number("least_receivers", 1U << (flags >> PGM_TALLY_CROWD_SHIFT));
}

static void print_pace(const pgm_pace_stamp *stamp)
{
    output_number("clock_us", stamp->clock_us);
    output_number("sent", stamp->sent);
    output_number("followed", stamp->followed);
    output_number("interval_us", pgm_time_of_code(stamp->interval));
    output_number("queue_bar_us", pgm_time_of_code(stamp->queue_bar));
    output_number("loss_bar", stamp->loss_bar);
    output_flag("train", stamp->is_in_train);
}

static void print_delivery(const pgm_delivery_report *report)
{
    output_number("stamp_us", report->stamp_us);
    output_number("held_us", report->held_us);
    output_number("sent", report->sent);
    output_number("arrived", report->arrived);
    output_number("clock_us", report->clock_us);
    output_number("queue_us", report->queue_us);
    output_number("line_rate", (uint64_t)fmin(pgm_rate_of_code(report->line_rate), 0x1p63));
    output_number("loss", report->loss);
    output_number("rank", report->rank);
}

static void print_subscribe(const uint8_t *option, uint8_t step)
{
    static const char *const steps[] = {
        [PGM_SUBSCRIBE_REQUEST] = "request",   [PGM_SUBSCRIBE_CHALLENGE] = "challenge",
        [PGM_SUBSCRIBE_ACCEPTED] = "accepted", [PGM_SUBSCRIBE_FULL] = "full",
        [PGM_SUBSCRIBE_CANCEL] = "cancel",
    };
    output_word("step", step < G_N_ELEMENTS(steps) ? steps[step] : "unknown");
    output_hex("cookie", option + PGM_OPTION_HEAD_SIZE, sizeof(uint64_t));
}

static void print_stream(uint64_t stream)
{
    uint8_t bytes[sizeof stream];
    pgm_put64(bytes, stream);
    if (stream)
        output_hex("stream", bytes, sizeof bytes);
}

static void print_facts(const pgm_packet *parsed)
{
    pgm_facts facts;
    const bool is_coded = parsed->flags & PGM_OPT_PARITY;
    if (is_coded || !pgm_facts_read(parsed->facts, parsed->facts_length, &facts)) {
        output_hex(is_coded ? "coded" : "bytes", parsed->facts, parsed->facts_length);
        return;
    }
    if (facts.topic)
        output_escaped("topic", facts.topic, facts.topic_length);
    if (facts.has & PGM_FACT_POSITION)
        output_number("position", facts.position);
    print_stream(facts.stream);
    if (facts.has & PGM_FACT_HOP) {
        output_number("relay_tag", facts.relay_tag);
        output_number("hop_sqn", facts.hop.sqn);
        output_number("hop_ordinal", facts.hop.ordinal);
    }
    if (facts.has & PGM_FACT_GAP) {
        output_number("gap_messages", facts.gap.messages);
        output_number("gap_causes", facts.gap.causes);
        output_flag("exact", facts.gap.is_exact);
    }
    output_flag("sparse", facts.has & PGM_FACT_SPARSE);
}

static void print_route(const pgm_route *route)
{
    output_number("token", route->token);
    output_number("since", route->since);
    if (route->flags & PGM_ROUTE_REACHED)
        output_number("reached", route->reached);
    if (route->request_port)
        output_number("request_port", route->request_port);
    output_flag("late", route->flags & PGM_ROUTE_LATE);
    output_flag("gone", route->flags & PGM_ROUTE_GONE);
    output_begin_list("relays");
    for (size_t i = 0; i < route->count; i++)
        output_number(NULL, route->steps[i].relay);
    output_end_list();
}

static void print_pgmcc(const pgm_packet *parsed)
{
    output_number("timestamp", parsed->pgmcc.timestamp);
    output_address("nla", &parsed->pgmcc.address);
    if (parsed->has == PGM_HAS_PGMCC_FEEDBACK)
        output_number("loss_rate", parsed->pgmcc.loss_rate);
}

static void print_fragment(const pgm_packet *parsed)
{
    output_number("first_sqn", parsed->fragment.first_sqn);
    output_number("offset", parsed->fragment.offset);
    output_number("total", parsed->fragment.total);
}

static void print_parity_parameters(const pgm_packet *parsed)
{
    output_number("group_size", parsed->parity_group_size);
    output_flag("proactive", parsed->parity_modes & PGM_PARITY_PRM_PRO);
    output_flag("on_demand", parsed->parity_modes & PGM_PARITY_PRM_OND);
}

/* `parsed` holds this option alone. */
static void print_parsed(const uint8_t *option, const pgm_packet *parsed)
{
    switch (parsed->has) {
    case PGM_HAS_FRAGMENT:
        print_fragment(parsed);
        break;
    case PGM_HAS_CODED_FRAGMENT:
    case PGM_HAS_CODED_BUNDLE:
        output_hex("coded", option + PGM_OPTION_AT_OWN_BYTE,
                   (size_t)option[1] - PGM_OPTION_AT_OWN_BYTE);
        break;
    case PGM_HAS_NAK_LIST:
        output_begin_list("sqns");
        for (size_t i = 0; i < parsed->list_length; i++)
            output_number(NULL, parsed->list[i]);
        output_end_list();
        break;
    case PGM_HAS_JOIN:
        output_number("min_sqn", parsed->join_min);
        break;
    case PGM_HAS_RST:
        output_number("code", parsed->rst_code);
        output_flag("no_repairs", parsed->rst_no_repairs);
        break;
    case PGM_HAS_PARITY_OFFER:
        output_number("stride", parsed->offer.stride);
        output_number("first_sqn", parsed->offer.first_sqn);
        output_number("report_ms", parsed->offer.report_ms);
        __attribute__((fallthrough));
    case PGM_HAS_PARITY_PRM:
        print_parity_parameters(parsed);
        break;
    case PGM_HAS_PARITY_GRP:
        output_number("parity_group", parsed->parity_group);
        break;
    case PGM_HAS_CURR_TGSIZE:
        output_number("group_size", parsed->current_group_size);
        break;
    case PGM_HAS_PGMCC_DATA:
    case PGM_HAS_PGMCC_FEEDBACK:
        print_pgmcc(parsed);
        break;
    case PGM_HAS_SESSION:
        print_session(&parsed->session);
        break;
    case PGM_HAS_TIMING:
        print_timing(&parsed->timing);
        break;
    case PGM_HAS_ECHO:
        output_number("clock_us", parsed->echo.clock_us);
        output_flag("stay", parsed->echo.flags & PGM_ECHO_STAY);
        output_flag("witness", parsed->echo.flags & PGM_ECHO_WITNESS);
        break;
    case PGM_HAS_SENT:
        if (parsed->flags & PGM_OPT_PARITY)
            output_hex("coded", option + PGM_OPTION_HEAD_SIZE, sizeof parsed->sent_ns);
        else
            output_number("time_ns", parsed->sent_ns);
        break;
    case PGM_HAS_FACTS:
        print_facts(parsed);
        break;
    case PGM_HAS_ROUTE:
        print_route(&parsed->route);
        break;
    case PGM_HAS_RESUME:
        output_number("sqn", parsed->resume_sqn);
        break;
    case PGM_HAS_POSITIONS:
        print_stream(parsed->positions.stream);
        output_number("first", parsed->positions.first);
        output_number("next", parsed->positions.next);
        output_flag("served", parsed->positions.is_served);
        break;
    case PGM_HAS_CLOCK:
        output_number("time_ns", parsed->clock.time_ns);
        output_hex("host", option + PGM_OPTION_PAIR_SIZE, sizeof parsed->clock.state.host);
        output_flag("synchronised", parsed->clock.state.is_synchronised);
        break;
    case PGM_HAS_TALLY:
        print_tally(parsed->tally.sent, parsed->tally.flags);
        break;
    case PGM_HAS_PACE:
        print_pace(&parsed->pace);
        break;
    case PGM_HAS_DELIVERY:
        print_delivery(&parsed->delivery);
        break;
    case PGM_HAS_INTAKE:
        output_number("passed", parsed->intake.passed);
        output_number("arrived", parsed->intake.arrived);
        output_number("gains", parsed->intake.gains);
        output_number("largest", parsed->intake.largest);
        output_number("spms_heard", parsed->intake.spms_heard);
        output_number("spms_missed", parsed->intake.spms_missed);
        output_flag("reading", parsed->intake.flags & PGM_INTAKE_READING);
        output_flag("lacking", parsed->intake.flags & PGM_INTAKE_LACKING);
        output_flag("crowded", parsed->intake.flags & PGM_INTAKE_CROWDED);
        break;
    case PGM_HAS_RECEIVER:
        output_number("id", parsed->receiver.id);
        output_number("round_trip_us", parsed->receiver.round_trip_us);
        output_flag("reads_parity", parsed->receiver.flags & PGM_RECEIVER_READS_PARITY);
        break;
    case PGM_HAS_PROGRESS:
        output_number("next_sqn", parsed->progress.next_sqn);
        output_number("window", parsed->progress.window);
        output_flag("done", parsed->progress.flags & PGM_PROGRESS_DONE);
        output_flag("incomplete", parsed->progress.flags & PGM_PROGRESS_INCOMPLETE);
        output_flag("leaving", parsed->progress.flags & PGM_PROGRESS_LEAVING);
        break;
    case PGM_HAS_SUBSCRIBE:
        print_subscribe(option, parsed->subscribe.step);
        break;
    case PGM_HAS_PAD:
        output_number("length", parsed->pad_length);
        break;
    default:
        break;
    }
}

static bool print_nla(const uint8_t *option, size_t at)
{
    pgm_addr address;
    const size_t size = option[1] < at ? 0 : pgm_get_nla(option + at, option[1] - at, &address);
    if (size == 0 || at + size > option[1])
        return false;
    output_address("nla", &address);
    return true;
}

static bool print_pair(const uint8_t *option, const char *first, const char *second)
{
    if (option[1] < PGM_OPTION_PAIR_SIZE)
        return false;
    output_number(first, pgm_get32(option + 4));
    output_number(second, pgm_get32(option + 8));
    return true;
}

static bool print_path(const uint8_t *option)
{
    const size_t size = (size_t)option[1] - PGM_OPTION_HEAD_SIZE;
    pgm_addr address = { .family = size == 4 ? AF_INET : AF_INET6 };
    if (size != 4 && size != 16)
        return false;
    memcpy(address.bytes, option + PGM_OPTION_HEAD_SIZE, size);
    output_address("nla", &address);
    return true;
}

static void print_report_kinds(const uint8_t *option)
{
    output_flag("link", option[PGM_OPTION_AT_OWN_BYTE] & 4);
    output_flag("path", option[PGM_OPTION_AT_OWN_BYTE] & 2);
    output_flag("receiver", option[PGM_OPTION_AT_OWN_BYTE] & 1);
}

static bool print_congestion_report(const uint8_t *option)
{
    if (!print_nla(option, 16))
        return false;
    output_number("lead", pgm_get32(option + 4));
    output_number("worst_link", pgm_get16(option + 8));
    output_number("worst_path", pgm_get16(option + 10));
    output_number("worst_receiver", pgm_get16(option + 12));
    print_report_kinds(option);
    return true;
}

static void print_journals_answer(const uint8_t *option, const pgm_catch_up *answer)
{
    output_number("end", answer->end);
    output_hex("source", option + 56, sizeof answer->source);
    output_flag("of_source", answer->flags & PGM_CATCH_UP_OF_SOURCE);
    output_flag("detached", answer->flags & PGM_CATCH_UP_DETACHED);
    output_flag("busy", answer->flags & PGM_CATCH_UP_BUSY);
    output_flag("cut_short", answer->flags & PGM_CATCH_UP_CUT_SHORT);
    output_flag("estimate", answer->flags & PGM_CATCH_UP_ESTIMATE);
}

static bool print_catch_up(const uint8_t *option)
{
    static const char *const steps[] = { "call", "referral", "question", "answer", "request" };
    pgm_catch_up message;
    if (!pgm_catch_up_read_option(option, &message))
        return false;
    output_word("step", message.step < G_N_ELEMENTS(steps) ? steps[message.step] : "unknown");
    if (message.step == PGM_CATCH_UP_REFERRAL)
        output_number("port", message.port);
    if (message.step <= PGM_CATCH_UP_REFERRAL)
        return true;
    output_hex("stream", option + 8, sizeof message.stream);
    output_hex("ticket", option + 16, sizeof message.ticket);
    output_hex("cookie", option + 24, sizeof message.cookie);
    output_number(message.flags & PGM_CATCH_UP_BY_TIME ? "time_us" : "position", message.position);
    if (message.step == PGM_CATCH_UP_ANSWER)
        print_journals_answer(option, &message);
    else if (message.step == PGM_CATCH_UP_REQUEST)
        output_number("mtu", message.mtu);
    return true;
}

static bool print_network_option(const uint8_t *option)
{
    switch (option[0] & PGM_OPT_MASK) {
    case PGM_OPT_NAK_BO_IVL:
        return print_pair(option, "interval_us", "interval_sqn");
    case PGM_OPT_NAK_BO_RNG:
        return print_pair(option, "max_us", "min_us");
    case PGM_OPT_REDIRECT:
        return print_nla(option, PGM_OPTION_HEAD_SIZE);
    case PGM_OPT_PATH_NLA:
        return print_path(option);
    case PGM_OPT_CR:
        return print_congestion_report(option);
    case PGM_OPT_CRQST:
        print_report_kinds(option);
        return true;
    case PGM_OPT_NBR_UNREACH:
        return true;
    case PGM_OPT_CATCH_UP:
        return print_catch_up(option);
    default:
        return false;
    }
}

static void print_option(const uint8_t *option, uint8_t packet_flags)
{
    const uint8_t type = option[0] & PGM_OPT_MASK;
    pgm_packet parsed;
    parsed.flags = packet_flags;
    parsed.has = 0;

    output_begin_object(NULL);
    output_word(output_is_json() ? "name" : NULL,
                option_names[type] ? option_names[type] : "UNKNOWN");
    if (pgm_option_parse(option, &parsed) && parsed.has) {
        print_parsed(option, &parsed);
    } else if (!print_network_option(option)) {
        output_number("type_code", type);
        output_hex("bytes", option + 2, (size_t)option[1] - 2);
    }
    output_end_object();
}

void listing_print_options(const struct record *record)
{
    const uint8_t *bytes = record->data.bytes;
    size_t at = record->options_at + PGM_OPTION_HEAD_SIZE;
    if (at > record->data.kept)
        return;
    const size_t end = MIN(record->data.kept, record->options_at + pgm_get16(bytes + at - 2));

    output_begin_list("options");
    while (at + PGM_OPTION_HEAD_SIZE <= end && bytes[at + 1] >= PGM_OPTION_HEAD_SIZE &&
           at + bytes[at + 1] <= end) {
        print_option(bytes + at, record->packet.flags);
        if (bytes[at] & PGM_OPT_END)
            break;
        at += bytes[at + 1];
    }
    output_end_list();
}
