"""The learning curves as one SVG, with its own background so that it is legible in any theme."""

from statistics import mean, quantiles

WIDTH, HEIGHT = 900, 470
PANEL_LEFTS, PANEL_TOP = (70, 510), 80
PANEL_WIDTH, PANEL_HEIGHT = 360, 300
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#a0489a"]
FOREGROUND = "#222"


def draw_text(x, y, content, anchor="middle", attributes=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {attributes}>{content}</text>'


def format_points(pairs):
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)


def draw_line(pairs, colour, width=1, dashes="none"):
    style = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<polyline points="{format_points(pairs)}" fill="none" {style}/>'


def draw_curve(pairs, setting, colour):
    return draw_line(pairs, colour, 2.2, "7 4" if setting[0] == "off" else "none")


def draw_panel(left, title, curves, optimum, report_every):
    """curves is {setting: for each report, one mean for each seed}."""
    bands = {  # report number: (10th percentile, mean, 90th percentile)
        setting: {
            i: (deciles[0], mean(values), deciles[-1])
            for i, values in enumerate(reports, 1)
            if len(values) > 1 and (deciles := quantiles(values, n=10, method="inclusive"))
        }
        for setting, reports in curves.items()
    }
    report_count = max(map(len, curves.values()))
    lowest = min((low for band in bands.values() for low, _, _ in band.values()), default=optimum)
    tick_interval = 5 * (1 + int(-lowest // 60))
    y_min, y_max = int(lowest // tick_interval) * tick_interval, -5
    right, bottom = left + PANEL_WIDTH, PANEL_TOP + PANEL_HEIGHT

    def scale_x(report):
        return left + PANEL_WIDTH * (report - 1) / (report_count - 1)

    def scale_y(total):
        return PANEL_TOP + PANEL_HEIGHT * (y_max - total) / (y_max - y_min)

    centre, middle = (left + right) / 2, (PANEL_TOP + bottom) / 2
    yield draw_text(centre, PANEL_TOP - 12, title, attributes='font-weight="bold"')
    for total in range(y_min, y_max + 1, tick_interval):
        yield draw_line([(left, scale_y(total)), (right, scale_y(total))], "#ddd")
        yield draw_text(left - 8, scale_y(total) + 4, total, "end")
    for report in range(1, report_count + 1):
        yield draw_text(scale_x(report), bottom + 20, f"{report * report_every / 1000:g}")
    yield draw_text(centre, bottom + 42, "training episodes (thousands)")
    rotation = f'transform="rotate(-90 {left - 44} {middle})"'
    yield draw_text(left - 44, middle, "mean total reward, without exploring", attributes=rotation)

    for band, colour in zip(bands.values(), COLOURS):
        lower = [(scale_x(i), scale_y(low)) for i, (low, _, _) in band.items()]
        upper = [(scale_x(i), scale_y(high)) for i, (_, _, high) in band.items()]
        outline = format_points(lower + upper[::-1])
        yield f'<polygon points="{outline}" fill="{colour}" opacity="0.16"/>'
    for (setting, band), colour in zip(bands.items(), COLOURS):
        pairs = [(scale_x(i), scale_y(average)) for i, (_, average, _) in band.items()]
        yield draw_curve(pairs, setting, colour)
    yield draw_line([(left, scale_y(optimum)), (right, scale_y(optimum))], FOREGROUND, 1.5)
    yield draw_text(left + 4, scale_y(optimum) - 6, f"optimum {optimum:.2f}", "start")


def draw_chart(courses, optima, report_every, seed_count):
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="13" '
        f'fill="{FOREGROUND}">',
        "<title>Learning curves of on-policy and off-policy Monte Carlo control</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8" fill="#fff"/>',
    ]
    for i, (setting, colour) in enumerate(zip(courses[0], COLOURS)):
        x = 30 + 225 * i
        label = f"{setting[0]}-policy, ε {setting[1]}{' (the post)' if i < 2 else ''}"
        parts += [
            draw_curve([(x, 26), (x + 29, 26)], setting, colour),
            draw_text(x + 35, 30, label, "start"),
        ]
    for number, (left, curves, optimum) in enumerate(zip(PANEL_LEFTS, courses, optima), 1):
        parts += draw_panel(left, f"Course {number}", curves, optimum, report_every)
    caption = f"Lines: mean of {seed_count} seeds. Bands: 10th to 90th percentile of seeds."
    caption += " Starts with a cycle are excluded."
    parts += [draw_text(WIDTH / 2, HEIGHT - 16, caption), "</svg>"]
    return "\n".join(parts) + "\n"
