#!/bin/sh
# The input has passed its schema, so it names one of two pages.
case $(cat) in
    *features*) page=features ;;
    *) page=news ;;
esac
echo "{ \"lines\": $(wc -l <"site/$page.txt") }"
