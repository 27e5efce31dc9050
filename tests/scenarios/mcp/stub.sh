# An MCP server for tests. It notes its id in `pids` and what it hears in `heard`, and outlives the end of its input.
# MODE is empty, `modern` (no handshake), `mute` (answers nothing) or `endless` (its list of tools has no last page).
echo $$ >> pids
trap '' TERM PIPE

answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { answer "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}\n' "$id"; }
tools() {
    list=
    for name; do
        list="$list,{\"name\":\"$name\",\"description\":\"$name\",\"inputSchema\":{\"type\":\"object\"},"
        list="$list\"annotations\":{\"readOnlyHint\":true,\"idempotentHint\":true}}"
    done
    printf '"tools":[%s]' "${list#,}"
}

while IFS= read -r line; do
    printf '%s\n' "$line" >> heard
    case $line in *'"id":'*) id=${line#*'"id":'}; id=${id%%[,\}]*} ;; *) continue ;; esac
    case $MODE$line in
        mute*) ;;
        modern*'"server/discover"'*)
            answer '{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"}' ;;
        modern*'"initialize"'*) refuse ;;
        *'"initialize"'*)
            answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"stub","version":"1"}}' ;;
        endless*'"tools/list"'*) answer '{"tools":[],"nextCursor":"more"}' ;;
        *'"cursor":"2"'*) answer "{$(tools die hang freeze flood env fail)}" ;;
        *'"tools/list"'*) answer "{$(tools echo a.b a_b),\"nextCursor\":\"2\"}" ;;
        *'"name":"die"'*) echo "Out of memory. $SECRET" >&2; exit 3 ;;
        *'"name":"hang"'*) ;;
        *'"name":"freeze"'*) break ;;
        *'"name":"flood"'*)
            head -c 1000000 /dev/zero >&2
            printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"' "$id"
            head -c 17000000 /dev/zero | tr '\0' x
            echo '"}]}}' ;;
        *'"name":"env"'*) say "$(env | tr -c 'A-Za-z0-9_=/.-' ' ')" ;;
        *'"name":"fail"'*) answer '{"isError":true,"content":[{"type":"text","text":"No such branch."}]}' ;;
        *'"name":"echo"'*) say 'echo ran' ;;
        *'"name":"a.b"'*) say 'a.b ran' ;;
        *'"name":"a_b"'*) say 'a_b ran' ;;
        *) refuse ;;
    esac
done
exec sleep 60
