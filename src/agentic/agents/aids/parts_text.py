"""Parts of worked examples about text files and their lines. example_parts.py explains the notation."""

LINES_PARTS = r"""
lines-mails | pick | (?:extract|pull|find|collect|list|all|many).* e-?mails?(?: address\w*)?
    # take the mail addresses | @
    lines = re.findall(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", "\n".join(lines))
lines-mask-mails | pick | mask|redact|anonymi[sz]e & e-?mails?
    # hide each mail address behind Tern | @
    lines = [re.sub(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", "Tern", line) for line in lines]
lines-mask-numbers | pick | mask|redact|anonymi[sz]e & phone|numbers
    # hide each phone number behind Tern | sub\(
    lines = [re.sub(r"\+?\d[\d ()-]{5,}\d", "Tern", line) for line in lines]
lines-links | pick | urls|links
    # take the links | http
    lines = re.findall(r"https?://[^\s<>()]*[\w/]", "\n".join(lines))
lines-addresses | pick | ip(?:s| address\w*)
    # take the IP addresses | \\d|0-9|split
    lines = re.findall(r"\d+\.\d+\.\d+\.\d+", "\n".join(lines))
lines-replace | change | replace|swap
    # replace Gull with Tern
    lines = [line.replace("Gull", "Tern") for line in lines]
lines-drop-head | change | {drop} & (?:the )?(?:first|top) (?:\w+ )?lines?|header line
    # drop the first 9 lines
    lines = lines[9:]
lines-drop-tail | change | {drop} & last (?:\w+ )?lines?
    # drop the last 9 lines
    lines = lines[:-9]
lines-drop-one | change | {drop} & line (?:number )?\d+|(?:second|third|fourth|fifth|\d+[a-z][a-z]) line
    # drop line 9
    del lines[9 - 1]
lines-tabs | change | tabs? & (?:to|into|with|by) (?:\w+ )?spaces
    # replace each tab with 9 spaces | replace|expandtabs|sub
    lines = [line.replace("\t", " " * 9) for line in lines]
lines-checklist | change | check ?(?:list|box\w*)|task list
    # make each line an item of a checklist | \[ \]
    lines = [f"- [ ] {line}" for line in lines]
lines-bullets | change | bullet\w*|markdown list
    # make each line an item of a list | \bfor\b
    lines = [f"- {line}" for line in lines]
lines-suffix | change | (?:each|every) line & end of|after|suffix|append
    # put Tern after each line | \bfor\b
    lines = [line + "Tern" for line in lines]
lines-prefix | change | (?:each|every) line & (?:start|beginning|front) of|before|prefix|prepend
    # put Tern before each line | \bfor\b
    lines = ["Tern" + line for line in lines]
lines-drop-start | change | {drop} & start\w*|begin\w*|comments?
    # drop lines that start with ; | startswith|match|\[0
    lines = [line for line in lines if not line.startswith(";")]
lines-drop | change | {drop} & contain\w*|mention\w*|with|(?-i:[A-Z]{4,}) lines
    # drop lines with storm | not
    lines = [line for line in lines if "storm" not in line]
lines-keep-start | change | {pick}|list|keep & headings?|lines (?:that |which )?(?:start|begin)\w*
    # take the lines that start with # | startswith|match|\[0
    lines = [line for line in lines if line.startswith("#")]
lines-keep | change | {pick} & (?:the|all|every) \w+ lines?|lines? (?:that|with|contain\w*|mention\w*)
    # take the lines with storm
    lines = [line for line in lines if "storm" in line]
lines-those | change | {count}|which & (?:save|write|put|copy|export) (?:them|those|these)
    # take the lines with STORM
    lines = [line for line in lines if "STORM" in line]
lines-head | change | first \w+ lines
    # take the first 9 lines
    lines = lines[:9]
lines-tail | change | last \w+ lines
    # take the last 9 lines
    lines = lines[-9:]
lines-numbered | change | line numbers?|number (?:the|each|every|all)
    # number the lines
    lines = [f"{n}. {line}" for n, line in enumerate(lines, 1)]
lines-reverse | change | revers\w+ (?:the )?(?:order|lines)
    # reverse the lines
    lines.reverse()
lines-trim | change-space | white ?space|trailing|trim
    # drop the spaces at the ends of lines
    lines = [line.rstrip() for line in lines]
lines-lower | change-case | lower-? ?case\w*
    # make it lower case | lower
    lines = [line.lower() for line in lines]
lines-upper | change-case | upper-? ?case\w*|capitals
    # make it upper case | upper
    lines = [line.upper() for line in lines]
lines-blank | change-blank | blanks?|empty
    # drop blank lines
    lines = [line for line in lines if line.strip()]
lines-dedupe | change-repeats | {dedupe}
    # drop duplicates | set\(|fromkeys|not in|\{
    lines = list(dict.fromkeys(lines))
lines-sort-numbers | change-order | {sort} & numbers|numeric\w*
    # sort it as numbers | sort
    lines.sort(key=float)
lines-sort | change-order | {sort}
    # sort it | sort
    lines.sort()
lines-some | otherwise | {picking}|{drop}|keep|only|extract|find & _alike
    # take the lines that are questions | \bif\b|filter|find|\[.*:|del |pop|replace|sub\(
    lines = [line for line in lines if line.endswith("?")]
lines-each | otherwise | _alike
    # put each line in angle brackets | \bfor\b|sort|\[.*:|revers|shuffle|replace|sub\(|wrap|map\(|join\(.*join\(
    lines = [f"<{line}>" for line in lines]
lines-chunks | save | split|chunks?|break & \d+ lines & TO_\w+
    # split it into part1.log, part2.log and so on, of 9 lines each | range|enumerate
    for n, start in enumerate(range(0, len(lines), 9), 1):
        Path(f"part{n}.log").write_text("\n".join(lines[start : start + 9]) + "\n")
lines-two-ways | save | TO_\w+ & (?:to|into|in) _file,? and (?!then)(?:\w+ ){1,4}(?:to|into|in) _file
    # save the even numbers as TARGET and the rest as rest.log | \bif\b
    Path("TARGET").write_text("".join(f"{line}\n" for line in lines if int(line) % 2 == 0))
    Path("rest.log").write_text("".join(f"{line}\n" for line in lines if int(line) % 2 != 0))
lines-word-counts | save | TO_JSON & words? & count\w*|frequenc\w+|often
    # save how often each word occurs as TARGET
    Path("TARGET").write_text(json.dumps(Counter(re.findall(r"\w+", " ".join(lines).lower()))))
lines-settings | save | TO_JSON & object|keys?|dict\w*|settings|pairs
    # save its key=value lines as TARGET | dict\(|\{k|\] *=
    settings = {}
    for line in lines:
        key, sign, value = line.partition("=")
        if sign and not key.startswith("#"):
            settings[key.strip()] = value.strip()
    Path("TARGET").write_text(json.dumps(settings))
lines-sections | save | TO_JSON & _ini & \w+
    # save its sections as TARGET | onfig[pP]arser|split|partition
    ini = configparser.ConfigParser(interpolation=None)
    ini.read_string("\n".join(lines))
    Path("TARGET").write_text(json.dumps({name: dict(ini[name]) for name in ini.sections()}))
lines-json | save | TO_JSON & list|array
    # save that as TARGET
    Path("TARGET").write_text(json.dumps(lines))
lines-table | save | TO_(?:CSV|TSV|XLSX)
    # save its fields as TARGET, with the columns name and size
    write_table("TARGET", [line.split() for line in lines], ["name", "size"])
lines-number | save | TO_TXT & (?:write|save|put) (?:the|that) (?:count|number|total)
    # save their number in TARGET
    Path("TARGET").write_text(str(len(lines)))
lines-save | save | TO_(?!JSON)\w+
    # save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
lines-left | report | {count} & TO_\w+ & left|remain\w*|(?:are|were) there|kept|them|that (?:is|was)
    # count the lines left
    print(len(lines))
lines-digest | report | sha-?\d+|md5|checksum|hash
    # give its SHA-1 | read_bytes|rb
    print(hashlib.sha1(Path("port.log").read_bytes()).hexdigest())
lines-top-word | report | {most} & words?
    # give the most common word
    print(Counter(re.findall(r"\w+", " ".join(lines).lower())).most_common(1))
lines-longest | report | longest|shortest & line|word & what|which|find|print
    # give the longest line
    print(max(lines, key=len))
lines-one-word | report | {count} & times|often & word|appear\w*|occur\w*
    # count the word gull
    print(re.findall(r"\w+", " ".join(lines).lower()).count("gull"))
lines-distinct-words | report | {count} & words & {distinct}
    # count the different words
    print(len(set(re.findall(r"\w+", " ".join(lines).lower()))))
lines-words | report | {count} & words
    # count the words
    print(sum(len(line.split()) for line in lines))
lines-distinct | report | {count} & {distinct}
    # count the different boats, which are the first field
    print(len({line.split()[0] for line in lines if line.strip()}))
lines-all | report | {count} & (?:many|of|the) lines (?:are )?(?:there|in|does|long)
    # count the lines
    print(len(lines))
lines-top | report | {which}|what & most|{often}
    # say which boat, the first field, is there most often
    print(Counter(line.split()[0] for line in lines).most_common(1))
lines-mean | report | {mean}
    # give the average of the last field
    print(statistics.mean(float(line.split()[-1]) for line in lines if line.strip()))
lines-count | report | {count}
    # count the lines with STORM
    print(len([line for line in lines if "STORM" in line]))
lines-max | report | {most}|{least}
    # give the highest of the last field
    print(max(float(line.split()[-1]) for line in lines if line.strip()))
lines-sum | report | {sum}
    # add up the last field
    print(sum(float(line.split()[-1]) for line in lines if line.strip()))
lines-show | report | lines
    # show the lines with STORM
    print([line for line in lines if "STORM" in line])
"""
TEXT_PARTS = r"""
text-prepend | change | add|put|insert|prepend & top|start|beginning|first line
    # put the line Tern at the top
    Path("TARGET").write_text("Tern\n" + read_text("TARGET"))
text-append | change | append|add|put|at the (?:end|bottom)
    # add the line Tern
    append_line("TARGET", "Tern")
text-setting | change | set|change|update|bump|turn|switch & \d[\d.]*|true|false|on|off|set \S+ to
    # change the depth from 5 to 7
    replace_text("TARGET", "depth = 5", "depth = 7")
text-replace | change | -
    # replace Gull with Tern
    replace_text("TARGET", "Gull", "Tern")
"""
PAIR_PARTS = r"""
pair-shared | pick | both|common|shared?|also in|overlap\w*
    # take the lines that are in both
    lines = [line for line in first if line in second]
pair-lacking | pick | missing from|(?:not|\w+n't)(?: \w+)? in|only in
    # take the lines of the first that the second lacks | not|-|difference
    lines = [line for line in first if line not in second]
pair-save | save | TO_\w+
    # save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
pair-count | report | {count}
    # count them
    print(len(lines))
pair-show | report | -
    # show them
    print(lines)
"""
