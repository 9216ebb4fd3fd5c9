declare const nameTest: typeof import("page/search.js").nameTest;
