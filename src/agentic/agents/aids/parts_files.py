"""Parts of worked examples about one file, or many. example_parts.py explains the notation."""

FILE_PARTS = r"""
file-into | change | move|put|archive & folder|directory|into|\w+/
    # move port.map into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.move("port.map", "old")
file-copy-into | change | copy|back ?up & folder|directory|\w+/
    # copy port.map into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.copy("port.map", "old")
file-copy | change | copy|back ?up|duplicate
    # copy port.map to dock.map
    shutil.copy("port.map", "dock.map")
file-delete | change | delete|remove|rm
    # delete port.map
    os.remove("port.map")
file-rename | change | rename|move
    # rename port.map to dock.map
    os.rename("port.map", "dock.map")
file-unzip | change | unzip|unpack|extract
    # unpack port.zip into the folder old
    shutil.unpack_archive("port.zip", "old")
"""
FILES_PARTS = r"""
files-starting | name | (?:start|begin)(?:s|ning|ing)? with
    # take those whose name starts with sea | startswith|match|\*
    files = [p for p in files if p.name.startswith("sea")]
files-ending | name | end(?:s|ing)? (?:with|in) (?!\.)\S+
    # take those whose name ends with sea
    files = [p for p in files if p.stem.endswith("sea")]
files-named | name | (?:with|have|has|contain\w*) (?!spaces?)\S+ in (?:the|their|its) (?:file ?)?names?|names? contains?
    # take those with sea in their name
    files = [p for p in files if "sea" in p.name]
files-holding | text | contain(?:s|ing)?(?! \S+ in)|mention(?:s|ing)?|defines?|imports?|calls?(?! it| them)
    # take those that mention Gull
    files = [p for p in files if "Gull" in read_text(p)]
files-copies | text | duplicates?|identical|same contents?
    # take those with the same content as an earlier one | read|hash|cmp
    contents = [p.read_bytes() for p in files]
    files = [p for n, p in enumerate(files) if contents[n] in contents[:n]]
files-excepting | name | except|other than|apart from|but (?:not|keep|leave)
    # take all but sea.map | !=|not
    files = [p for p in files if p.name != "sea.map"]
files-empty | size | empty|zero.bytes?
    # take the empty ones | st_size|getsize|read
    files = [p for p in files if p.stat().st_size == 0]
files-large | size | {above} & \d* ?(?:[kmg]b|bytes)
    # take those over 9 KB
    files = [p for p in files if p.stat().st_size > 9 * 1024]
files-aged | age | older than
    # take those older than 9 days
    files = [p for p in files if p.stat().st_mtime < time.time() - 9 * 86400]
files-replace | change | replace|typo|change|rename & {contents}
    # replace Gull with Tern in their text | read
    for p in files:
        if "Gull" in read_text(p):
            replace_text(p, "Gull", "Tern")
files-two-ways | change | move|put|sort & {twoways}
    # move the maps into sea and the logs into land | \bif\b|glob|list_files
    for p in files:
        folder = {".map": "sea", ".log": "land"}.get(p.suffix)
        if folder:
            os.makedirs(folder, exist_ok=True)
            shutil.move(p, folder)
files-flatten | change | flatten|(?:out of|from) (?:\w+ ){1,2}sub-?\w+ (?:\S+ ){0,2}(?:up|back) & flatten|move
    # move them up out of their subfolders
    for p in files:
        p.rename(Path("charts") / p.name)
files-padded | change | (?:zero.)?pad\w*|leading zero\w*
    # pad the number in their names to 4 digits | zfill|0\d|rjust
    for p in files:
        p.rename(p.with_name(re.sub(r"\d+", lambda m: m[0].zfill(4), p.stem) + p.suffix))
files-by-type | change | organi[sz]e|sort|group|move|put|tidy & extensions?|types? & \w*folders?|\w*director\w+|by
    # put each in a subfolder named after its extension
    for p in files:
        folder = p.parent / p.suffix[1:]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-by-date | change | organi[sz]e|sort|group|move|put & (?:by|per|each|after|their|its) (?:the )?(?:year|month)
    # put each in a subfolder named after the year in its name
    for p in files:
        folder = p.parent / re.search(r"\d{4}", p.name)[0]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-suffix | change | rename|change|extension & to \*?\.\w+|extensions? .*to
    # give them the extension .chart
    for p in files:
        p.rename(p.with_suffix(".chart"))
files-turned-dates | change | rename|change & \w*(?:[\dmd]{2}\W){2}[\dy]{4}\w* & \w*[\dy]{4}\W\w\w\W\w+
    # turn the date in their names from DD.MM.YYYY to YYYY-MM-DD
    for p in files:
        p.rename(p.with_name(re.sub(r"(\d\d)\W(\d\d)\W(\d{4})", r"\3-\2-\1", p.name)))
files-numbered | change | rename|number & sequen\w+|numbered|\w*0?1\.\w+|in order
    # rename them to sea_1, sea_2 and so on
    for n, p in enumerate(files, 1):
        p.rename(p.with_name(f"sea_{n}{p.suffix}"))
files-unprefix | change | {drop} & prefix|suffix|(?:file ?)?names? & from|prefix
    # take sea_ out of their names
    for p in files:
        p.rename(p.with_name(p.name.replace("sea_", "")))
files-prefix | change | prefix\w*|prepend|in front|(?:start|beginning) of
    # put sea_ before each name
    for p in files:
        p.rename(p.with_name("sea_" + p.name))
files-postfix | change | suffix|(?:add|append) .* (?:end of|before the extension)
    # put _sea after each name
    for p in files:
        p.rename(p.with_name(p.stem + "_sea" + p.suffix))
files-case-spaces | change | lower-? ?case\w* & spaces?|underscores?|dash\w*|hyphens?
    # make the names lower case, with + for each dash
    for p in files:
        p.rename(p.with_name(p.name.lower().replace("-", "+")))
files-lower | change | lower-? ?case\w*
    # make the names lower case | lower
    for p in files:
        p.rename(p.with_name(p.name.lower()))
files-upper | change | upper-? ?case\w*
    # make the names upper case | upper
    for p in files:
        p.rename(p.with_name(p.name.upper()))
files-spaces | change | spaces|underscores|dashes|hyphens
    # replace each dash in the names with +
    for p in files:
        p.rename(p.with_name(p.name.replace("-", "+")))
files-join-tables | change | merge|combine|concatenate|join|stack & TO_(?:CSV|XLSX|JSON)
    # join their rows into TARGET
    rows = [r for p in files for r in read_table(p)]
    write_table("TARGET", rows)
files-join | change | merge|combine|concatenate|join
    # join them into TARGET
    lines = [line for p in files for line in read_text(p).splitlines()]
    Path("TARGET").write_text("\n".join(lines) + "\n")
files-convert | change | convert|turn
    # convert each to JSON
    for p in files:
        write_table(p.with_suffix(".json"), read_table(p))
files-zip | change | zip|compress|TO_ZIP
    # zip them as TARGET
    with zipfile.ZipFile("TARGET", "w", zipfile.ZIP_DEFLATED) as archive:
        for p in files:
            archive.write(p)
files-index | change | list|index|names & TO_(?:TXT|MD)
    # save their names in TARGET, one per line
    Path("TARGET").write_text("".join(p.name + "\n" for p in files))
files-copy | change | copy|back ?up
    # copy them into the folder old | copy
    os.makedirs("old", exist_ok=True)
    for p in files:
        shutil.copy(p, "old")
files-move | change | move|put|archive
    # move them into the folder old | move|rename|replace
    os.makedirs("old", exist_ok=True)
    for p in files:
        shutil.move(p, "old")
files-delete | change | delete|remove|rid of|erase|clean|purge
    # delete them
    for p in files:
        p.unlink()
files-rename | change | rename
    # rename Gull to Tern in their names
    for p in files:
        p.rename(p.with_name(p.name.replace("Gull", "Tern")))
files-longest | report | {most}|{least} & lines
    # name the one with the most lines
    print(max(files, key=lambda p: len(read_text(p).splitlines())))
files-newest | report | newest|latest|oldest|recent\w*
    # name the newest
    print(max(files, key=lambda p: p.stat().st_mtime))
files-largest | report | {most}|{least}
    # name the largest
    print(max(files, key=lambda p: p.stat().st_size))
files-some-lines | report | {count} & (?-i:[A-Z]{4,}s?)(?! files)|errors|warnings & across|all|lines|total|comments
    # count their lines with STORM
    print(sum("STORM" in line for p in files for line in read_text(p).splitlines()))
files-lines | report | {count} & lines
    # count their lines
    print(sum(len(read_text(p).splitlines()) for p in files))
files-words | report | {count} & words
    # count their words
    print(sum(len(read_text(p).split()) for p in files))
files-rows | report | {count} & rows|records
    # count their rows
    print(sum(len(read_table(p)) for p in files))
files-size | report | bytes|total size|how big|disk space
    # give their total size
    print(sum(p.stat().st_size for p in files), "bytes")
files-count | report | {count}
    # count them
    print(len(files))
files-sum | report | {sum}
    # give the total of the column size in all of them
    print(sum(r["size"] for p in files for r in read_table(p)))
files-list | report | -
    # name them
    print([str(p) for p in files])
"""
